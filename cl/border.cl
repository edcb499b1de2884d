// What lies outside an array, as cpp/plan/border.h defines it.

INLINE bool repeats_input(int border) { return border >= REPLICATE; }

INLINE bool is_inside(Index position, Index size) { return (UnsignedIndex)position < (UnsignedIndex)size; }

// The index that `position` reads. Under exclude and constant that is the position itself, inside or not.
// `is_near` is whether no position that counts lies a whole `size` outside, which saves a division.
INLINE Index folded(Index position, Index size, int border, bool is_near) {
  if (!repeats_input(border)) return position;
  if (border == REPLICATE || size == 1) return clamp(position, (Index)0, size - 1);
  if (is_near) {
    const Index before = border == WRAP ? position + size : -position - (border == SYMMETRIC);
    const Index after = border == WRAP ? position - size : 2 * size - 1 - (border == REFLECT) - position;
    return min((UnsignedIndex)(position < 0      ? before
                               : position < size ? position
                                                 : after),
               (UnsignedIndex)size - 1);
  }
  const Index period = border == WRAP ? size : border == REFLECT ? 2 * size - 2 : 2 * size;
  const Index signed_phase = position % period,
              phase = signed_phase < 0 ? signed_phase + period : signed_phase;
  return phase < size ? phase : period - phase - (border == SYMMETRIC);
}

#define source_index(position, size) folded(position, size, BORDER, BORDER_IS_NEAR)
