// Variance and standard deviation, by the moments of cpp/cpu/pool/spread/moments.h. See reduce_extreme.cl.

typedef struct {
  Real pivot, sum, squares, count;
} Total;

INLINE Total no_taps(void) { return MAKE(Total){0, 0, 0, 0}; }

INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  const Real value = to_real(bits, IN_BYTES, IN_KIND);
  return MAKE(Total){value, isfinite(value) ? 0 : value * 0, 0, 1};
}

// A pivot far from the mean costs digits, the more so the more taps share it.
INLINE Total centred(Total total) {
  const Real mean = total.pivot + total.sum * inverse_of(total.count), distance = mean - total.pivot;
  const Real moved = total.sum - total.count * distance;
  return MAKE(Total){mean, moved, total.squares - distance * (total.sum + moved), total.count};
}

INLINE Total combine(Total earlier, Total later) {
  const Real pivot = earlier.count == 0 ? later.pivot : earlier.pivot;
  const Real distance = later.count == 0 ? 0 : later.pivot - pivot,
             moved = later.sum + later.count * distance;
  const Total both = {pivot, earlier.sum + moved,
                      earlier.squares + later.squares + distance * (later.sum + moved),
                      earlier.count + later.count};
  return !SUMS_ARE_WHOLE && both.count > 32 ? centred(both) : both;
}

INLINE Total repeat(Total total, Index count) {
  return MAKE(Total){total.pivot, total.sum * count, total.squares * count, total.count * count};
}

typedef Total Carried;
#define carried(total, bound, sizes) (total)
#define resumed(total, bound, sizes) (total)

INLINE Real real_result(Total total, const Sizes* sizes) {
  const Real variance =
      SUMS_ARE_WHOLE ? over(total.squares * total.count - total.sum * total.sum, total.count * total.count)
                     : over(total.squares - total.sum * over(total.sum, total.count), total.count);
  const Real result = variance <= 0 ? 0 : ROOTS ? root_of(variance) : variance;
  return BY_WAY_OF_FLOAT ? (Real)(float)result : result;
}

INLINE Bits finish(Total total, Divisor divisor, const Sizes* sizes) {
  return to_bits(real_result(total, sizes), OUT_BYTES, OUT_KIND, ROUNDING);
}

#define is_short(total, divisor, sizes) IS_UNDER_NODATA(real_result(total, sizes))
