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
// weights are stored tap by tap, so that neighbouring outputs read neighbouring words; IN_TEAMS, row by row.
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
  bool is_mirrored;
#if FOLLOWS_RULE
  bool is_ruled;
  RuledTaps ruled;
  Exact carried;  // the rounding error of the weights so far
#endif
} Taps;

#ifdef FOLDS
#define MIRRORS (FOLDS && SIGNAL_BORDER != WRAP)
#else
#define MIRRORS false
#endif

// Where among its weights a tap's lies.
INLINE Index unmirrored(Pass pass, const Taps* taps, Index tap) {
  return MIRRORS && taps->is_mirrored ? pass.width - 1 - tap : tap;
}

#if HAS_SIGNAL
// Moves taps that lie wholly past an end to the elements that the border repeats.
INLINE void fold_taps(Pass pass, Taps* taps) {
  taps->is_mirrored = MIRRORS;
  taps->first = folded(taps->first + unmirrored(pass, taps, 0), pass.size, SIGNAL_BORDER, true);
  taps->centre = unmirrored(pass, taps, taps->centre);
}
#endif

// A signal's tables have the outputs from FIRST_DISTINCT to HEAD, then a PERIOD of them, then those from TAIL
// to LAST_DISTINCT. Those between repeat that period, or if there is none, follow the rule. Those beyond do
// the same if the border FOLDS them back, and else repeat the first or the last row.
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
  const bool is_folded = FOLDS && pass.is_signal && (output < FIRST_DISTINCT || output > LAST_DISTINCT);
  if (is_folded || (pass.is_signal && output >= HEAD && output < TAIL)) {
#if FOLLOWS_RULE
    taps.is_ruled = true;
    taps.ruled = signal_taps((long)FIRST_OUTPUT + output, sizes);
    if (!IN_TEAMS) normalise_taps(RULE, &taps.ruled, 0, pass.width);
    taps.first = taps.ruled.start, taps.centre = taps.ruled.heaviest;
    if (is_folded) fold_taps(pass, &taps);
    return taps;
#else
    const Index early_turns = FOLDS ? CEIL_DIV(HEAD, PERIOD) : 0;
    Index turns = output - HEAD + early_turns * PERIOD;
    row = HEAD - FIRST_DISTINCT + take(&turns, PERIOD), moved = (turns - early_turns) * PERIOD_STEP;
#endif
  }
#endif
  taps.first = tables[pass.first + row] + moved;
  taps.centre = TAKES_DIFFERENCES ? tables[pass.centres + row] : 0;
  taps.weights = (GLOBAL const Weight*)(tables + pass.weights) + row * (IN_TEAMS ? pass.width : 1);
  if (pass.has_bias) taps.bias = ((GLOBAL const Term*)(tables + pass.bias))[row];
#if HAS_SIGNAL
  if (is_folded) fold_taps(pass, &taps);
#endif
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
    const Exact weight = ruled_weight(RULE, &taps->ruled, unmirrored(pass, taps, tap));
    if (!FIXED_POINT) return weight;
    const long one = 1L << (pass.shift + FRACTION_BITS);
    const int rounded = round_half_away(weight * one + taps->carried);
    if (REQUANTIZES) taps->carried += weight * one - rounded;
    if (IS_CENTRED) taps->bias += (Term)(128 * ((tap == 0 ? one : 0) - rounded));
    return rounded;
  }
#endif
  return taps->weights[unmirrored(pass, taps, tap) * (IN_TEAMS ? 1 : pass.rows)];
}
