// The arithmetic of scale's passes, as cpp/plan/scale.h defines it. Passes are numbered 0 to 2 in the order
// in which they run, and an axis that does not change is a pass that IS_IDENTITY.

#if FIXED_POINT
typedef int Value;
typedef int Weight;
#define as_value as_int
#if WIDE_SUMS
typedef long Term;
#else
typedef int Term;
#endif
#else
typedef Real Value;
typedef Real Weight;
typedef Real Term;
#define as_value as_float
#endif

// Every output has `width` taps. `first`, `weights` and `bias` are offsets into the tables, in words.
// Weights are stored tap by tap, so that neighbouring outputs read neighbouring words.
typedef struct {
  Index size, outputs, stride, width, first, weights, bias;
  int product_shift, shift;
  ulong border_bits;
  bool is_identity, wraps, has_bias, has_zeros, clips, may_overshoot;
  // float16 cannot overflow a sum, and its last rounding keeps finite values flat. Only add_tap tracks it.
  bool is_half;
} Pass;

#define PASS(n)                                                                                              \
  (MAKE(Pass, SIZE_##n, OUTPUTS_##n, STRIDE_##n, WIDTH_##n, FIRST_##n, WEIGHTS_##n, BIAS_##n, PRODUCT_SHIFT_##n, \
          SHIFT_##n, BORDER_BITS, IS_IDENTITY_##n, WRAPS, HAS_BIAS_##n, HAS_ZEROS_##n, CLIPS_##n,            \
          MAY_OVERSHOOT, IN_KIND == FLOAT && IN_BYTES == 2))

typedef GLOBAL const int* restrict Tables;

INLINE Index first_tap(Pass pass, Tables tables, Index output) {
  return KNOWS_SETTINGS && pass.is_identity ? output : tables[pass.first + output];
}

// In elements of the input.
INLINE Index tap_offset(Pass pass, Index first, Index tap) {
  const Index index = first + tap;
  return (pass.wraps && index >= pass.size ? index - pass.size : index) * pass.stride;
}

INLINE Weight weight_of(Pass pass, Tables tables, Index output, Index tap) {
  GLOBAL const Weight* weights = (GLOBAL const Weight*)(tables + pass.weights) + output;
  return KNOWS_SETTINGS && pass.is_identity ? 1 : weights[tap * pass.outputs];
}

typedef struct {
  Term total;
#if COMPENSATES
  Term lost;
#endif
#if TRACKS_RANGE
  Term least, greatest;  // of the taps
#endif
} Sum;

INLINE Term half_unit(int shift) { return ((Term)(1L << shift)) / 2; }

// A real bias is -0 unless the border is one of the taps.
INLINE Sum sum_from(Pass pass, Term bias) {
  Sum sum = {FIXED_POINT ? bias + half_unit(pass.shift) : bias};
#if TRACKS_RANGE
  const bool has_border = pass.has_bias && !(bias == 0 && signbit(bias));
  sum.least = has_border ? real_constant(pass.border_bits) : INFINITY;
  sum.greatest = has_border ? real_constant(pass.border_bits) : -INFINITY;
#endif
  return sum;
}

INLINE Sum start_sum(Pass pass, Tables tables, Index output) {
  return sum_from(pass, pass.has_bias ? ((GLOBAL const Term*)(tables + pass.bias))[output] : 0);
}

#if FIXED_POINT

INLINE void add_product(Sum* sum, Pass pass, Weight weight, Value value) {
  sum->total += ((Term)weight * value + half_unit(pass.product_shift)) >> pass.product_shift;
}

INLINE Value end_sum(Sum sum, Pass pass) {
  const int value = sum.total >> pass.shift;
  return pass.clips ? clamp(value, 0, 255) : value;
}

#define SIGN_BIT (IN_KIND == SIGNED ? 128 : 0)

INLINE Value decode(Bits bits, const Sizes* sizes) { return bits ^ SIGN_BIT; }

INLINE Bits encode(Value value, const Sizes* sizes) {
  if (!REQUANTIZES) return (KNOWS_SETTINGS && CLIPS_2 ? value : clamp(value, 0, 255)) ^ SIGN_BIT;
  const float level =
      (float)(value - (SIGN_BIT << FRACTION_BITS)) * as_float((127 - (int)FRACTION_BITS) << 23);
  return STORE_LEVEL((Real)(level - INPUT_ZERO), HALF_EVEN);
}

#else

INLINE void track_range(Sum* sum, Weight weight, Value value) {
#if TRACKS_RANGE
  if (weight != 0) sum->least = fmin(sum->least, value), sum->greatest = fmax(sum->greatest, value);
#endif
}

INLINE void add_product(Sum* sum, Pass pass, Weight weight, Value value) {
#if COMPENSATES
  add_compensated(&sum->total, &sum->lost, weight * value);
#else
  sum->total = pass.is_identity ? value : multiply_add(weight, value, sum->total);
#endif
  if (!pass.is_half) track_range(sum, weight, value);
}

// Equal taps give exactly their value, and a mean stays among its taps, so it cannot overflow.
INLINE Value end_sum(Sum sum, Pass pass) {
#if TRACKS_RANGE
  const bool is_bounded =
      !pass.is_half && !pass.is_identity && (!pass.may_overshoot || sum.least == sum.greatest);
  if (is_bounded)
    return sum.total < sum.least ? sum.least : sum.total > sum.greatest ? sum.greatest : sum.total;
#endif
  return sum.total;
}

INLINE Value decode(Bits bits, const Sizes* sizes) { return to_real(bits, IN_BYTES, IN_KIND); }

INLINE Bits encode(Value value, const Sizes* sizes) {
  if (IN_KIND > SIGNED) return to_float_bits(value, IN_BYTES, IN_KIND);
  return STORE_LEVEL(value - INPUT_ZERO, HALF_EVEN);
}

#endif

// A weight of 0 must not spread a NaN or an infinity.
INLINE void add_tap(Sum* sum, Pass pass, Weight weight, Value value) {
  if (!FIXED_POINT && pass.has_zeros && weight == 0) return;
  add_product(sum, pass, weight, value);
#if TRACKS_RANGE
  if (pass.is_half) track_range(sum, weight, value);
  if (pass.may_overshoot && isnan(value)) sum->least = -INFINITY, sum->greatest = INFINITY;
#endif
}

// Ends a sum of add_tap. Negative weights make a NaN of equal infinities.
INLINE Value end_taps(Sum sum, Pass pass) {
#if TRACKS_RANGE
  if (pass.may_overshoot && sum.least == sum.greatest && (!pass.is_half || isinf(sum.least)))
    return sum.least;
#endif
  return end_sum(sum, pass);
}
