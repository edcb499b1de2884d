// Average and l2 of floats, and l2 of 32- and 64-bit integers. See reduce_extreme.cl.
#define SUMS_REALS 1

typedef Real Total;

// Adding to -0 changes nothing, so compilers drop it.
INLINE Total no_taps(void) { return -0.0f; }

INLINE Total total_of(Bits bits, Index position, Sizes sizes) {
  const Real value = to_real(bits, IN_BYTES, IN_KIND);
  return SQUARES ? value * value : value;
}

INLINE Total combine(Total earlier, Total later) { return earlier + later; }
INLINE Total repeat(Total total, Index count) { return total * count; }

INLINE Bits finish(Total total, Divisor divisor, Sizes sizes) {
  const Real mean = IN_BYTES == 2 ? rough_mean(total, divisor) : mean_of(total, divisor, true);
  const Real value = SQUARES ? sqrt(mean) : mean;
  if (IN_BYTES >= 4 && IN_KIND <= SIGNED) return to_integer_bits(value, IN_BYTES, IN_KIND, ROUNDING);
  return to_float_bits(value, IN_BYTES, IN_KIND);
}
