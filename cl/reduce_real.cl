// Average and l2 of floats, and l2 of 32- and 64-bit integers. See reduce_extreme.cl.
#define SUMS_REALS 1

// The squares of tiny values underflow. So l2 also sums those of magnified values, and uses that sum where
// the plain mean is below TINY_MEAN.
#define SUMS (SQUARES ? 2 : 1)
#if USES_DOUBLE
#define MAGNIFIER 0x1p600
#define TINY_MEAN 0x1p-900
#else
#define MAGNIFIER 0x1p90f
#define TINY_MEAN 0x1p-100f
#endif

typedef struct {
  Real sum[SUMS];
} Total;

// Adding to -0 changes nothing, so compilers drop it.
INLINE Total no_taps(void) { return (Total){{-0.0f}}; }

INLINE Total total_of(Bits bits, Index position, Sizes sizes) {
  const Real value = to_real(bits, IN_BYTES, IN_KIND);
#if SQUARES
  return (Total){{value * value, (value * MAGNIFIER) * (value * MAGNIFIER)}};
#else
  return (Total){{value}};
#endif
}

INLINE Total combine(Total earlier, Total later) {
  UNROLL for (int i = 0; i < SUMS; ++i) earlier.sum[i] += later.sum[i];
  return earlier;
}

INLINE Total repeat(Total total, Index count) {
  UNROLL for (int i = 0; i < SUMS; ++i) total.sum[i] *= count;
  return total;
}

INLINE Real root_mean(Total total, Divisor divisor) {
  const bool is_tiny = rough_mean(total.sum[0], divisor) < TINY_MEAN;
  const Real root = sqrt(mean_of(is_tiny ? total.sum[SUMS - 1] : total.sum[0], divisor, true));
  return is_tiny ? root * (1 / MAGNIFIER) : root;
}

INLINE Bits finish(Total total, Divisor divisor, Sizes sizes) {
  const Real value = SQUARES         ? root_mean(total, divisor)
                     : IN_BYTES == 2 ? rough_mean(total.sum[0], divisor)
                                     : mean_of(total.sum[0], divisor, true);
  if (IN_BYTES >= 4 && IN_KIND <= SIGNED) return to_integer_bits(value, IN_BYTES, IN_KIND, ROUNDING);
  return to_float_bits(value, IN_BYTES, IN_KIND);
}
