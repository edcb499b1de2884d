// Sum, average and l2 of floats, to integers on a device without float64. See reduce_extreme.cl.

typedef Wide Total;

INLINE Total no_taps(void) { return to_wide(0); }

INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  const Wide value = to_wide(to_real(bits, IN_BYTES, IN_KIND));
  return SQUARES ? times(value, value) : value;
}

INLINE Total combine(Total earlier, Total later) { return plus(earlier, later); }
INLINE Total repeat(Total total, Index count) { return times(total, wide_of_whole(count)); }

typedef Total Carried;
#define carried(total, bound, sizes) (total)
#define resumed(total, bound, sizes) (total)

INLINE Real real_result(Total total, Divisor divisor, const Sizes* sizes) {
  const Wide mean = ADDS ? total : over(total, wide_of_whole(count_of(divisor)));
  return rounded_to_odd(SQUARES ? root_of(mean) : mean);
}

INLINE Bits finish(Total total, Divisor divisor, const Sizes* sizes) {
  return to_bits(real_result(total, divisor, sizes), OUT_BYTES, OUT_KIND, ROUNDING);
}

#define is_short(total, divisor, sizes) IS_UNDER_NODATA(real_result(total, divisor, sizes))
