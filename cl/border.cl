// What lies outside an array, as cpp/plan/border.h defines it.

INLINE bool repeats_input(int border) { return border >= REPLICATE; }

INLINE bool is_inside(Index position, Index size) { return (UnsignedIndex)position < (UnsignedIndex)size; }

// The index that `position` reads. Under exclude and constant that is the position itself, inside or not.
INLINE Index source_index(Index position, Index size, int border) {
  if (!repeats_input(border)) return position;
  if (border == REPLICATE || size == 1) return clamp(position, (Index)0, size - 1);
  const Index period = border == WRAP ? size : border == REFLECT ? 2 * size - 2 : 2 * size;
  const Index signed_phase = position % period,
              phase = signed_phase < 0 ? signed_phase + period : signed_phase;
  return phase < size ? phase : period - phase - (border == SYMMETRIC);
}
