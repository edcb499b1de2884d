// From stored bits to numbers and back, as cpp/core/{half,quant}.h define it.

// With an element's size, its kind gives its dtype.
enum Kind { UNSIGNED, SIGNED, FLOAT, BFLOAT };

#if USES_DOUBLE
typedef double Real;
#define LARGEST_REAL DBL_MAX
#else
typedef float Real;
#define LARGEST_REAL FLT_MAX
#endif

// A constant that the host gave as the bits of a Real.
INLINE Real real_constant(ulong bits) {
#if USES_DOUBLE
  return as_double(bits);
#else
  return as_float((uint)bits);
#endif
}

// Not for uint64, nor for uint32 where Bits has 32.
INLINE SignedBits to_integer(Bits bits, int bytes, int kind) {
  const int spare = 8 * (sizeof(Bits) - bytes);
  return kind == SIGNED ? (SignedBits)(bits << spare) >> spare : (SignedBits)bits;
}

INLINE ushort float_to_bfloat(float value) {
  const uint word = as_uint(value);
  return value != value ? word >> 16 | 0x40 : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}

INLINE Real to_real(Bits bits, int bytes, int kind) {
  if (kind <= SIGNED && bytes <= 2) {  // placed in a float's low bits, as GPUs add faster than they convert
    const uint sign = kind == SIGNED ? 1 << (8 * bytes - 1) : 0;
#if USES_DOUBLE
    return as_double(as_ulong(0x1p52) | ((uint)bits ^ sign)) - (0x1p52 + sign);
#else
    return as_float((uint)bits ^ (as_uint(0x1p23f) | sign)) - (0x1p23f + sign);
#endif
  }
  if (kind == UNSIGNED) return bits;
  if (kind == SIGNED) return to_integer(bits, bytes, kind);
  if (bytes == 2) return kind == BFLOAT ? as_float((uint)bits << 16) : half_to_float(bits);
  return bytes == 4 ? as_float((uint)bits) : real_constant(bits);
}

INLINE Bits to_float_bits(Real value, int bytes, int kind) {
#if USES_DOUBLE
  if (bytes == 8) return as_ulong(value);
  const ulong lost = (1UL << 29) - 1, bits = as_ulong(value);
  if (bytes == 2) value = as_double((bits | ((bits & lost) + lost)) & ~lost);  // to odd, so as to round once
#endif
  if (bytes == 4) return as_uint((float)value);
  return kind == BFLOAT ? float_to_bfloat(value) : float_to_half(value);
}

// For magnitudes below 2^22. A float's sum with 1.5 * 2^23 is rounded to a whole number, which shows in its
// low bits; GPUs add several times faster than they convert.
INLINE int round_to_int(Real value, int rounding) {
  const int even =
      sizeof(Real) == 4 ? as_int((float)value + 0x1.8p23f) - as_int(0x1.8p23f) : convert_int_rte(value);
  if (rounding == HALF_EVEN) return even;
  const Real excess = value - even;
  const bool goes_up = rounding == HALF_UP || value > 0;
  return even + (goes_up && excess == 0.5f) - (!goes_up && excess == -0.5f);
}

INLINE int lowest_level(int bytes, int kind) { return kind == SIGNED ? -(1 << (8 * bytes - 1)) : 0; }
INLINE int highest_level(int bytes, int kind) { return lowest_level(bytes, kind) + (int)lane_mask(bytes); }

// Rounds and saturates.
INLINE Bits to_integer_bits(Real value, int bytes, int kind, int rounding) {
  if (bytes <= 2) {
    const Real clamped = clamp(value, (Real)lowest_level(bytes, kind), (Real)highest_level(bytes, kind));
    return round_to_int(clamped, rounding) & lane_mask(bytes);
  }
#if USES_DOUBLE
  if (bytes == 4 && rounding == HALF_EVEN) {  // as round_to_int does it with floats
    const Real lowest = kind == SIGNED ? -0x1p31 : 0, highest = lowest + 0xffffffffu;
    return (uint)as_ulong((value < lowest ? lowest : value > highest ? highest : value) + 0x1.8p52);
  }
#endif
  Real whole = rint(value);
  if (rounding != HALF_EVEN && fabs(value - whole) == 0.5f) {
    whole = value + (rounding == HALF_UP || value > 0 ? 0.5f : -0.5f);
  }
  // Limits are compared by hand, as drivers differ on convert_*_sat at them.
  const int magnitude_bits = 8 * bytes - (kind == SIGNED);
  const ulong highest = ~0UL >> (64 - magnitude_bits), mask = ~0UL >> (64 - 8 * bytes);
  const Real limit = (Real)(highest / 2 + 1) * 2;
  if (whole >= limit) return highest;
  if (kind == UNSIGNED) return whole > 0 ? (ulong)whole : 0;
  return (whole > -limit ? (ulong)(long)whole : ~highest) & mask;
}

// As cpp/core/convert.h defines these two.
INLINE Bits to_bits(Real value, int bytes, int kind, int rounding) {
  if (kind > SIGNED) return to_float_bits(value, bytes, kind);
  return to_integer_bits(value != value ? 0 : value, bytes, kind, rounding);
}

INLINE ulong saturated(ulong bits, int from_bytes, int from_kind, int bytes, int kind) {
  const ulong highest = ~0UL >> (64 - 8 * bytes + (kind == SIGNED));
  const long value = (long)(bits << (64 - 8 * from_bytes)) >> (64 - 8 * from_bytes);
  if (from_kind == UNSIGNED || value >= 0) return min(bits, highest);
  return kind == SIGNED ? max(value, (long)~highest) : 0;
}

// From any dtype to any other. With `by_way_of_float`, the value is first rounded to float32.
INLINE Bits cast(Bits bits, int from_bytes, int from_kind, int bytes, int kind, bool by_way_of_float) {
  if (from_bytes == bytes && from_kind == kind) return bits;
  if (from_kind <= SIGNED && kind <= SIGNED) return saturated(bits, from_bytes, from_kind, bytes, kind);
  const Real value = to_real(bits, from_bytes, from_kind);
  return to_bits(by_way_of_float ? (float)value : value, bytes, kind, HALF_EVEN);
}

// See cpp/plan/nodata.h.
#define IS_MISSING(bits) ((Bits)(((bits) & (Bits)NODATA_MASK) - (Bits)NODATA_FIRST) <= (Bits)NODATA_SPAN)
#define COLLIDES(bits) (!NODATA_SPAN && ((((bits) ^ (Bits)OUTPUT_NODATA) & (Bits)MARKED_MASK) == 0))
#define IS_UNDER_NODATA(value) \
  ((value) - to_real(OUTPUT_NODATA, OUT_BYTES, OUT_KIND) < -as_float((uint)NODATA_SLACK))
#define AVOIDED(bits, value) \
  (Bits)(!COLLIDES(bits) ? (bits) : IS_UNDER_NODATA(value) ? BELOW_NODATA : ABOVE_NODATA)

// Requant::store, for kernels whose output has the input's dtype.
#define STORE_LEVEL(centred, rounding) \
  to_integer_bits(fma(centred, real_constant(RATIO), (Real)OUTPUT_ZERO), IN_BYTES, IN_KIND, rounding)

// An element that was picked, not computed.
#define STORE_PICKED(bits, rounding)                                                     \
  (IN_BYTES <= 2 && REQUANTIZES                                                          \
       ? STORE_LEVEL((Real)(to_integer(bits, IN_BYTES, IN_KIND) - INPUT_ZERO), rounding) \
       : (bits))

// OpenCL's float division and square root may be off by 3 units in the last place, and not every device
// can be asked for better. These two are correctly rounded on all, short of underflow: a step of Newton's
// method comes within one unit, and exact remainders then choose between the neighbours.
INLINE float exact_quotient(float a, float b) {
  const float inverse = 1 / b, rough = a * inverse, close = fma(fma(-rough, b, a), inverse, rough);
  if (!isfinite(close) || rough == 0) return a / b;
  const float remainder = fma(-close, b, a);
  const float neighbour = as_float(as_int(close) + ((remainder < 0) == (a < 0) ? 1 : -1));
  return fabs(fma(-neighbour, b, a)) < fabs(remainder) ? neighbour : close;
}

INLINE float exact_root(float square) {
  const float rough = sqrt(square), close = fma(fma(-rough, rough, square), 0.5f / rough, rough);
  if (!isfinite(close)) return rough;
  const float below = as_float(as_int(close) - 1), above = as_float(as_int(close) + 1);
  return fma(-close, below, square) <= 0 ? below : fma(-close, above, square) > 0 ? above : close;
}

// Quantize's definition. The scale is mantissa * 2^exponent, which keeps the division clear of underflow.
INLINE Bits quantize(float value, float mantissa, int exponent, int zero_point, int rounding, int bytes,
                     int kind) {
  const float scaled = value != value ? 0 : clamp(ldexp(value, -exponent), -0x1p20f, 0x1p20f);
  const int level = round_to_int(exact_quotient(scaled, mantissa), rounding) + zero_point;
  return clamp(level, lowest_level(bytes, kind), highest_level(bytes, kind)) & lane_mask(bytes);
}

// Adds `term` to `sum`, and keeps what rounding lost for the next time (Kahan).
INLINE void add_compensated(Real* sum, Real* lost, Real term) {
  const Real corrected = term + *lost, total = *sum + corrected;
  *lost = isfinite(total) ? corrected - (total - *sum) : 0;
  *sum = total;
}
