// Sum, average and l2 of floats, and l2 of 32- and 64-bit integers. See reduce_extreme.cl.
#define SUMS_REALS 1

// A sum may overflow where the mean does not, so there is a second one of shrunk values. Squares may also
// underflow, so l2 has a third, of magnified ones. Each is used only where the plain sum has failed.
#define SUMS (1 + HAS_SHRUNK_SUM + HAS_MAGNIFIED_SUM)
#define SHRUNK HAS_SHRUNK_SUM
#define MAGNIFIED (SUMS - 1)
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
INLINE Total no_taps(void) {
  Total total;
  UNROLL for (int i = 0; i < SUMS; ++i) total.sum[i] = -0.0f;
  return total;
}

INLINE Total total_of_real(Real value) {
  const Real scales[] = {1, 1 / MAGNIFIER, MAGNIFIER};
  Total total;
  UNROLL for (int i = 0; i < SUMS; ++i) {
    total.sum[i] = SQUARES ? (value * scales[i]) * (value * scales[i]) : value * scales[i];
  }
  return total;
}

INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  return total_of_real(to_real(bits, IN_BYTES, IN_KIND));
}

INLINE Total combine(Total earlier, Total later) {
  UNROLL for (int i = 0; i < SUMS; ++i) earlier.sum[i] += later.sum[i];
  return earlier;
}

INLINE Total repeat(Total total, Index count) {
  UNROLL for (int i = 0; i < SUMS; ++i) total.sum[i] *= count;
  return total;
}

// The sum over `bound`, or the root of that. Like a mean, it is as finite as the taps are.
typedef Real Carried;

INLINE Carried carried(Total total, Real bound, const Sizes* sizes) {
  if (SUMS == 1) return total.sum[0];
  const bool is_huge = !isfinite(total.sum[0]),
             is_tiny = HAS_MAGNIFIED_SUM && total.sum[0] < TINY_MEAN * bound;
  const Real share = (is_huge   ? total.sum[SHRUNK]
                      : is_tiny ? total.sum[MAGNIFIED]
                                : total.sum[0]) *
                     inverse_of(bound);
  const Real value = SQUARES ? root_of(share) : share;
  if (is_huge && isfinite(value)) return clamp(value * MAGNIFIER, -LARGEST_REAL, LARGEST_REAL);
  return is_tiny ? value * (1 / MAGNIFIER) : value;
}

INLINE Total resumed(Carried value, Real bound, const Sizes* sizes) {
  if (SUMS == 1) return MAKE(Total){{value}};
  Total total = total_of_real(value);
  UNROLL for (int i = 0; i < SUMS; ++i) total.sum[i] *= bound;
  return total;
}

INLINE Real real_result(Total total, Divisor divisor, const Sizes* sizes) {
  if (ADDS) divisor = MAKE(Divisor){1, 1};
  const bool is_huge = HAS_SHRUNK_SUM && !isfinite(total.sum[0]);
  const bool is_tiny = HAS_MAGNIFIED_SUM && rough_mean(total.sum[0], divisor) < TINY_MEAN;
  const Real sum = is_huge ? total.sum[SHRUNK] : is_tiny ? total.sum[MAGNIFIED] : total.sum[0];
  Real value = SQUARES                               ? sqrt(mean_of(sum, divisor, true))
               : OUT_BYTES == 2 && OUT_KIND > SIGNED ? rough_mean(sum, divisor)
                                                     : mean_of(sum, divisor, true);
  if (is_tiny) value *= 1 / MAGNIFIER;
  if (is_huge && isfinite(value))
    value = ADDS ? value * MAGNIFIER : clamp(value * MAGNIFIER, -LARGEST_REAL, LARGEST_REAL);
  return value;
}

INLINE Bits finish(Total total, Divisor divisor, const Sizes* sizes) {
  return to_bits(real_result(total, divisor, sizes), OUT_BYTES, OUT_KIND, ROUNDING);
}

#define is_short(total, divisor, sizes) IS_UNDER_NODATA(real_result(total, divisor, sizes))
