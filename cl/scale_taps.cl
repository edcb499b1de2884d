// The taps of a scale's outputs: from tables, or along a signal from its rule.

#if FIXED_POINT
typedef int Weight;
#if WIDE_SUMS
typedef long Term;
#else
typedef int Term;
#endif
#else
typedef Real Weight;
typedef Real Term;
#endif

// An element of an array of slices.
typedef struct {
  Index at[4];
} Spot;

enum { SLICE, ROW, PIXEL, CHANNEL };

// Passes are numbered 0 to 2 in the order in which they run. Every output has `width` taps.
// `first`, `centres`, `weights` and `bias` are offsets into the tables, in words. Those have `rows` rows, and
// weights are stored tap by tap, so that neighbouring outputs read neighbouring words.
typedef struct {
  Index size, rows, width, first, centres, weights, bias;
  int product_shift, shift;
  int middle;  // sums are kept as their distance from this level's, so that they fit 32 bits
  bool is_identity, wraps, has_bias, has_zeros, clips, is_signal;
} Pass;

#define PASS(n)                                                                                   \
  (MAKE(Pass){SIZE_##n, ROWS_##n, WIDTH_##n, FIRST_##n, CENTRES_##n, WEIGHTS_##n, BIAS_##n,       \
              PRODUCT_SHIFT_##n, SHIFT_##n, MIDDLE_##n, IS_IDENTITY_##n, WRAPS_##n, HAS_BIAS_##n, \
              HAS_ZEROS_##n, CLIPS_##n, IS_SIGNAL_##n})

typedef GLOBAL const int* restrict Tables;

typedef struct {
  Index first;
  int centre;  // the heaviest tap, or -1 if there is only the border
  GLOBAL const Weight* weights;
  Term bias;  // of reals: the weight of a constant border
#if FOLLOWS_RULE
  bool is_ruled;
  RuledTaps ruled;
  Exact carried;  // the rounding error of the weights so far
#endif
} Taps;

#if FOLLOWS_RULE
#if RULE_IN_DOUBLE
#define as_exact as_double
#else
#define as_exact(bits) as_float((uint)(bits))
#endif
#define RULE                                                                                               \
  (MAKE(Rule){(long)DENOMINATOR, (long)WHOLE_START, (long)WHOLE_LENGTH, (long)CENTRED, (long)PLACE_OFFSET, \
              SIDE, as_exact(START_REST), as_exact(LENGTH_REST), as_exact(TIMES), as_exact(UNIT),          \
              as_exact(CUBIC_A), as_exact(SLIVER)})

#if HAS_ROUNDED_POSITIONS
// As RoundedPositions in cpp/plan/scale/exact.h.
INLINE Place rounded_position(long output, const Sizes* sizes) {
  const double offset = as_double(POSITION_OFFSET);
  const double moved = ROUNDS_OUTPUT ? (float)output + (float)offset : output + offset;
  const double step = as_double(POSITION_STEP), start = as_double(POSITION_START);
  double position = FUSES_POSITION ? fma(moved, step, start - offset) : moved * step + start - offset;
  if (FLOORS_IN_FLOAT) {
    const double whole = floor((float)position);
    position = clamp(position, whole, whole + 1);
  }
  if (ROUNDS_POSITION) position = (float)position;
  return MAKE(Place){(long)WHOLE_START + (long)floor(position), position - floor(position)};
}
#endif
#endif

// A signal's tables have the outputs from FIRST_DISTINCT to HEAD, then a PERIOD of them, then those from TAIL
// to LAST_DISTINCT. Those between repeat that period, or if there is none, follow the rule.
INLINE Taps taps_of(Pass pass, Tables tables, Index output, const Sizes* sizes) {
  Taps taps = {output, 0, (GLOBAL const Weight*)tables};
  if (pass.is_identity) return taps;
  Index row = output, moved = 0;
#if HAS_SIGNAL
  // Intel's compiler gives the rule's outputs wrong taps if this follows their early return.
  if (pass.is_signal) {
    row = clamp(output, (Index)FIRST_DISTINCT, (Index)LAST_DISTINCT) - FIRST_DISTINCT;
    row -= output >= TAIL ? TAIL - HEAD - PERIOD : 0;
  }
  if (pass.is_signal && output >= HEAD && output < TAIL) {
#if FOLLOWS_RULE
    taps.is_ruled = true;
#if HAS_ROUNDED_POSITIONS
    taps.ruled = taps_around(RULE, rounded_position((long)FIRST_OUTPUT + output, sizes));
#else
    taps.ruled = ruled_taps(RULE, (long)FIRST_OUTPUT + output);
#endif
    normalise_taps(RULE, &taps.ruled, 0, pass.width);
    taps.first = taps.ruled.start, taps.centre = taps.ruled.heaviest;
    return taps;
#else
    Index turns = output - HEAD;
    row = HEAD - FIRST_DISTINCT + take(&turns, PERIOD), moved = turns * PERIOD_STEP;
#endif
  }
#endif
  taps.first = tables[pass.first + row] + moved;
  taps.centre = TAKES_DIFFERENCES ? tables[pass.centres + row] : 0;
  taps.weights = (GLOBAL const Weight*)(tables + pass.weights) + row;
  if (pass.has_bias) taps.bias = ((GLOBAL const Term*)(tables + pass.bias))[row];
  return taps;
}

// The index in the input.
INLINE Index tap_index(Pass pass, Index first, Index tap) {
  return pass.wraps && first + tap >= pass.size ? first + tap - pass.size : first + tap;
}

// In fixed point, once for each tap, in order: a rule's bias follows from its weights.
INLINE Weight weight_of(Pass pass, Taps* taps, Index tap, const Sizes* sizes) {
  if (pass.is_identity) return 1;
#if FOLLOWS_RULE
  if (taps->is_ruled) {
    const Exact weight = ruled_weight(RULE, &taps->ruled, tap);
    if (!FIXED_POINT) return weight;
    const long one = 1L << (pass.shift + FRACTION_BITS);
    const int rounded = round_half_away(weight * one + taps->carried);
    if (REQUANTIZES) taps->carried += weight * one - rounded;
    if (IS_CENTRED) taps->bias += (Term)(128 * ((tap == 0 ? one : 0) - rounded));
    return rounded;
  }
#endif
  return taps->weights[tap * pass.rows];
}
