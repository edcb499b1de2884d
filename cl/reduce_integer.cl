// Sum and average of integers, and l2 of 8- and 16-bit ones, from exact sums of SUM_BITS. See
// reduce_extreme.cl.

// Whether a quotient, rounded down, must go up by one.
INLINE bool rounds_up(bool is_odd, bool is_negative, ulong remainder, ulong divisor, int rounding) {
  if (remainder != divisor - remainder) return remainder > divisor - remainder;
  return rounding == HALF_EVEN ? is_odd : rounding == HALF_UP || !is_negative;
}

#if SUM_BITS == 128

typedef struct {
  ulong low;
  long high;
} Total;

INLINE Total no_taps(void) { return MAKE(Total){0, 0}; }

INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  if (IN_KIND == UNSIGNED && IN_BYTES >= 4) return MAKE(Total){bits, 0};
  const long level = (long)to_integer(bits, IN_BYTES, IN_KIND) - INPUT_ZERO,
             term = SQUARES ? level * level : level;
  return MAKE(Total){term, term >> 63};
}

INLINE Total combine(Total earlier, Total later) {
  const ulong low = earlier.low + later.low;
  return MAKE(Total){low, earlier.high + later.high + (low < later.low)};
}

INLINE Total repeat(Total total, Index count) {
  return MAKE(Total){total.low * count, total.high * count + (long)mul_hi(total.low, (ulong)count)};
}

INLINE Real real_of(Total total) {
  return total.high == (long)total.low >> 63 ? (Real)(long)total.low : total.high * (Real)0x1p64f + total.low;
}

INLINE Wide wide_of(Total total) { return to_wide(real_of(total)); }
INLINE ulong low_word(Total total) { return total.low; }

// Long division. A mean fits in 64 bits, so the high word matters only as the first remainder. Digits are as
// wide as that remainder leaves room for.
INLINE Bits rounded_mean(Total total, Index divisor, const Sizes* sizes) {
  const int digit = !LONG_INDEX || divisor <= 0xffffffffL ? 32 : 8;
  ulong remainder = total.high < 0 ? total.high + divisor : total.high, quotient = 0;
  for (int bit = 64 - digit; bit >= 0; bit -= digit) {
    remainder = remainder << digit | total.low << (64 - digit - bit) >> (64 - digit);
    quotient = quotient << digit | remainder / (ulong)divisor;
    remainder %= (ulong)divisor;
  }
  return quotient + rounds_up(quotient & 1, total.high < 0, remainder, divisor, ROUNDING);
}

INLINE Bits saturated_sum(Total total, const Sizes* sizes) {
  if (total.high >= 0) return saturated(total.high ? ~0UL : total.low, 8, UNSIGNED, OUT_BYTES, OUT_KIND);
  return saturated(total.high == -1 && (long)total.low < 0 ? total.low : 1UL << 63, 8, SIGNED, OUT_BYTES,
                   OUT_KIND);
}

#else

#if SUM_BITS == 32
typedef int Total;
#else
typedef long Total;
#endif

INLINE Total no_taps(void) { return 0; }

INLINE Total total_of(Bits bits, Index position, const Sizes* sizes) {
  const Total level =
      (IN_KIND == UNSIGNED ? (Total)bits : (Total)to_integer(bits, IN_BYTES, IN_KIND)) - INPUT_ZERO;
  return SQUARES ? level * level : level;
}

INLINE Total combine(Total earlier, Total later) { return earlier + later; }
INLINE Total repeat(Total total, Index count) { return total * count; }
INLINE Real real_of(Total total) { return total; }
INLINE Wide wide_of(Total total) { return wide_of_whole(total); }
INLINE ulong low_word(Total total) { return total; }

INLINE Bits rounded_mean(Total total, Index divisor, const Sizes* sizes) {
  Total quotient = total / (Total)divisor, remainder = total - quotient * (Total)divisor;
  if (remainder < 0) --quotient, remainder += divisor;
  return quotient + rounds_up(quotient & 1, total < 0, remainder, divisor, ROUNDING);
}

INLINE Bits saturated_sum(Total total, const Sizes* sizes) {
  return saturated((long)total, 8, SIGNED, OUT_BYTES, OUT_KIND);
}

#endif

#if CARRIES_SHORTS
typedef short Carried;
#else
typedef Total Carried;
#endif
#define carried(total, bound, sizes) (total)
#define resumed(total, bound, sizes) (total)

INLINE Real real_result(Total total, Index count, const Sizes* sizes) {
  const Wide mean = over(wide_of(total), wide_of_whole(count));
  return rounded_to_odd(SQUARES ? root_of(mean) : mean);
}

INLINE Bits finish_in_other_dtype(Total total, Index count, const Sizes* sizes) {
  if (SQUARES || OUT_KIND > SIGNED)
    return to_bits(real_result(total, count, sizes), OUT_BYTES, OUT_KIND, ROUNDING);
  if (ADDS) return saturated_sum(total, sizes);
  const ulong mean = rounded_mean(total, count, sizes) & ~0UL >> (64 - 8 * IN_BYTES);
  return saturated(mean, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND);
}

INLINE Bits finish(Total total, Divisor divisor, const Sizes* sizes) {
  if (ADDS || OUT_BYTES != IN_BYTES || OUT_KIND != IN_KIND)
    return finish_in_other_dtype(total, ADDS ? 1 : count_of(divisor), sizes);
  if (IN_BYTES >= 4 || (!SQUARES && !REQUANTIZES)) {
    // If the sum fits a float, its mean is exact at a tie, and on the right side of every other.
    if (SUM_FITS_FLOAT) return round_to_int(mean_of(real_of(total), divisor, false), ROUNDING);
    return rounded_mean(total, count_of(divisor), sizes);
  }
  if (!REQUANTIZES && IN_BYTES == 1) {  // a rough root has the same level, unless it lies next to a tie
    const Real rough = sqrt(rough_mean(real_of(total), divisor));
    const int level = round_to_int(rough, HALF_EVEN);
    if (fabs(rough - level) < 0.5f - 0x1p-10f)
      return min(level + (int)OUTPUT_ZERO, highest_level(IN_BYTES, IN_KIND)) & lane_mask(IN_BYTES);
  }
  return STORE_LEVEL(real_result(total, count_of(divisor), sizes), ROUNDING);
}

#if HAS_NODATA
// A sum whose result is the marker is close to that many markers, so their low words tell the difference.
INLINE bool is_short(Total total, Divisor divisor, const Sizes* sizes) {
  const Index count = ADDS ? 1 : count_of(divisor);
  if (SQUARES) return IS_UNDER_NODATA(real_result(total, count, sizes));
  return (long)(low_word(total) - NODATA_LEVEL * count) < 0;
}
#endif
