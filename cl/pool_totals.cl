// From the totals of large windows to their results.

// A sum of many reals, which must not drift.
typedef struct {
  Total total, lost;
} LongTotal;

INLINE void accumulate(LongTotal* sum, Total term) {
#if SUMS_REALS && HAS_NODATA
  UNROLL for (int i = 0; i < SUMS; ++i)
      add_compensated(&sum->total.valid.sum[i], &sum->lost.valid.sum[i], term.valid.sum[i]);
  sum->total.count += term.count;
#elif SUMS_REALS
  UNROLL for (int i = 0; i < SUMS; ++i) add_compensated(&sum->total.sum[i], &sum->lost.sum[i], term.sum[i]);
#else
  sum->total = combine(sum->total, term);
#endif
}

// `total` is that of the taps that read the input.
INLINE Bits result_of(Total total, Pixel pixel, const Sizes* sizes) {
  const Index outside = BORDER == CONSTANT ? taps_outside(pixel, sizes) : 0;
  if (outside > 0) total = combine(total, repeat(total_of(BORDER_BITS, 0, sizes), outside));
  return finish(total, divisor_of(pixel, sizes), sizes);
}

INLINE Index output_offset(Pixel pixel, Index channel, const Sizes* sizes) {
  return OFFSET(OUT, pixel.outer, pixel.z, pixel.y, pixel.x, channel);
}

INLINE void store_index(GLOBAL Position* indices, Total total, Pixel pixel, Index channel,
                        const Sizes* sizes) {
#if WITH_INDICES
  indices[output_offset(pixel, channel, sizes)] = index_of(total, pixel, sizes);
#endif
}
