// Wraps a reduction, whichever it is, so that it counts its taps and leaves out the missing ones.

INLINE Bits finish_valid(Total total, Index count, const Sizes* sizes) {
  const Divisor valid = {1, max(count, (Index)1)};
  Bits result = finish(total, valid, sizes);
#if COMPUTES
  if (COLLIDES(result)) result = is_short(total, valid, sizes) ? BELOW_NODATA : ABOVE_NODATA;
#endif
  return count ? result : (Bits)OUTPUT_NODATA;
}

#if PACKS_COUNT

// A sum of integers has room for its count in COUNT_BITS low bits, so one addition serves both.
#define COUNT_UNIT ((Total)1 << COUNT_BITS)

INLINE Total counted_of(Bits bits, Index position, const Sizes* sizes) {
  return IS_MISSING(bits) ? 0 : total_of(bits, position, sizes) * COUNT_UNIT + 1;
}

INLINE Bits finish_counted(Total total, Divisor divisor, const Sizes* sizes) {
  return finish_valid(total >> COUNT_BITS, total & (COUNT_UNIT - 1), sizes);
}

#else

typedef struct {
  Total valid;
  Index count;
} Counted;

INLINE Counted none_counted(void) { return MAKE(Counted){no_taps(), 0}; }

INLINE Counted counted_of(Bits bits, Index position, const Sizes* sizes) {
  return IS_MISSING(bits) ? none_counted() : (MAKE(Counted){total_of(bits, position, sizes), 1});
}

INLINE Counted combine_counted(Counted earlier, Counted later) {
  const Total both = combine(earlier.valid, later.valid);
#if WITH_INDICES  // the lowest key ties with that of no taps, and its position must win
  if (!earlier.count || !later.count) return earlier.count ? earlier : later;
#endif
  return MAKE(Counted){both, earlier.count + later.count};
}

INLINE Counted repeat_counted(Counted total, Index count) {
  return MAKE(Counted){repeat(total.valid, count), total.count * count};
}

typedef struct {
  Carried valid;
  Index count;
} CarriedCounted;

INLINE CarriedCounted carried_counted(Counted total, Real bound, const Sizes* sizes) {
  return MAKE(CarriedCounted){carried(total.valid, bound, sizes), total.count};
}

INLINE Counted resumed_counted(CarriedCounted total, Real bound, const Sizes* sizes) {
  return MAKE(Counted){resumed(total.valid, bound, sizes), total.count};
}

INLINE Bits finish_counted(Counted total, Divisor divisor, const Sizes* sizes) {
  return finish_valid(total.valid, total.count, sizes);
}

#undef carried
#undef resumed
#define Carried CarriedCounted
#define carried carried_counted
#define resumed resumed_counted
#define Total Counted
#define no_taps none_counted
#define combine combine_counted
#define repeat repeat_counted
#undef index_of
#define index_of(total, pixel, sizes) index_or_first((total).count != 0, (total).valid, pixel, sizes)

#endif

#define total_of counted_of
#define finish finish_counted
