// Maximum and minimum, with or without indices. Like the other reductions, it defines:
//   Total                          a partial result
//   no_taps()                      that of nothing
//   total_of(bits, position)       that of one element
//   combine(earlier, later)        that of two runs of taps
//   repeat(total, count)           that of `count` equal runs
//   finish(total, divisor)         the element to store
//   Carried                        a Total between two passes, in fewer bytes
//   carried(total, bound)          `bound` is a power of two, and no less than the total's taps
//   resumed(carried, bound)        the Total again
// A reduction that computes its results also has, with nodata:
//   is_short(total, divisor)       whether the exact result is under the marker
//
// Elements become unsigned keys, of which the greatest wins. Integer comparisons are exact on devices that
// flush subnormals or lack float64. For a float maximum:
//
//   element      -NaN  -inf ... -0  +0 ... +inf  +NaN
//   ordered       0     KEY_OFFSET                 max       by flipping bits
//   key                 0   ... -0  +0 ... +inf  +NaN  -NaN  by subtracting KEY_OFFSET, which wraps

INLINE Bits flip_if_negative(Bits bits, const Sizes* sizes) {
  return bits ^ (((SignedBits)bits >> (8 * sizeof(Bits) - 1)) & (Bits)KEY_MAGNITUDE);
}

// One zero stands for both, and one NaN for all. The float lies in the high bits.
INLINE Bits canonical(Bits bits, const Sizes* sizes) {
  const Bits magnitude = bits & KEY_MAGNITUDE, infinity = KEY_MAGNITUDE - KEY_OFFSET;
  return !KEY_MAGNITUDE ? bits : magnitude > infinity ? infinity | infinity >> 1 : magnitude ? bits : 0;
}

// For indices, zeros tie, and so do NaNs.
INLINE Bits key_of(Bits bits, const Sizes* sizes) {
  bits = WITH_INDICES ? canonical(bits << KEY_SHIFT, sizes) : bits << KEY_SHIFT;
  return (flip_if_negative(bits, sizes) ^ (Bits)KEY_FLIP) - (Bits)KEY_OFFSET;
}

INLINE Bits element_of(Bits key, const Sizes* sizes) {
  return flip_if_negative((key + (Bits)KEY_OFFSET) ^ (Bits)KEY_FLIP, sizes) >> KEY_SHIFT;
}

typedef struct {
  Bits key;
#if WITH_INDICES
  Index position;
#endif
} Total;

INLINE Total no_taps(void) { return MAKE(Total){0}; }

#if WITH_INDICES
INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  return MAKE(Total){key_of(bits, sizes), position};
}

INLINE Total combine(Total earlier, Total later) {
  const bool wins = later.key > earlier.key ||
                    (!TAPS_IN_ORDER && later.key == earlier.key && later.position < earlier.position);
  return MAKE(Total){wins ? later.key : earlier.key, wins ? later.position : earlier.position};
}

// Taps outside have the key 0. Where nothing beats that, the first tap inside wins.
INLINE long index_or_first(bool has_winner, Total total, Pixel pixel, const Sizes* sizes) {
  const Box box = box_of(pixel, WRAP, sizes);
  const Point first = {box.d.start, box.h.start, box.w.start};
  return (long)INDEX_ORIGIN + (has_winner ? total.position : position_of(first, sizes));
}

#define index_of(total, pixel, sizes) index_or_first((total).key != 0, total, pixel, sizes)

typedef Total Carried;
#define carried(total, bound, sizes) (total)
#define resumed(total, bound, sizes) (total)
#else
// With nodata, the keys under the marker's move up by one. That leaves 0 to the missing, so none need be
// counted.
INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  const Bits key = key_of(bits, sizes);
#if HAS_NODATA
  return MAKE(Total){IS_MISSING(bits) ? 0 : key + ((Bits)(key < key_of(NEUTRAL_BITS, sizes)) << KEY_SHIFT)};
#else
  return MAKE(Total){key};
#endif
}
INLINE Total combine(Total earlier, Total later) { return MAKE(Total){max(earlier.key, later.key)}; }

typedef In Carried;
INLINE Carried carried(Total total, Real bound, const Sizes* sizes) { return total.key >> KEY_SHIFT; }
INLINE Total resumed(Carried key, Real bound, const Sizes* sizes) {
  return MAKE(Total){(Bits)key << KEY_SHIFT};
}
#endif

INLINE Total repeat(Total total, Index count) { return total; }

INLINE Bits finish(Total total, Divisor divisor, const Sizes* sizes) {
#if HAS_NODATA && !WITH_INDICES
  if (total.key == 0) return OUTPUT_NODATA;
  total.key -= (Bits)(total.key <= key_of(NEUTRAL_BITS, sizes)) << KEY_SHIFT;
#endif
  return STORE_PICKED(element_of(total.key, sizes), ROUNDING);
}
