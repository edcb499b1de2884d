// The taps of a scale, worked out as cpp/plan/scale/{exact,taps}.cpp do it. In float64 the steps
// are the host's, one by one, so that weights round to the same whole numbers.

#if RULE_IN_DOUBLE
typedef double Exact;
#define SINC_TERMS 15
#define NINTH_OF_PI_SQUARED 1.0966227112321509576
#define SPLINE_DECAY -0.26794919243112280682
#else
typedef float Exact;
#define SINC_TERMS 9
#define NINTH_OF_PI_SQUARED 1.09662271f
#define SPLINE_DECAY -0.267949192f
#endif

// As ExactRule in cpp/plan/scale/exact.h.
typedef struct {
  long denominator, whole_start, whole_length, centred, offset, side;
  Exact start_rest, length_rest, times, unit, cubic_a, sliver;
} Rule;

// `whole + rest / denominator`.
typedef struct {
  long whole;
  Exact rest;
} Place;

INLINE Place place_at(Rule rule, long multiple, long offset) {
  const long numerator = multiple * rule.whole_length + offset, whole = numerator / rule.denominator;
  const Exact denominator = rule.denominator;
  Place place = {rule.whole_start + whole, (Exact)(numerator - whole * rule.denominator)};
  const bool is_whole = rule.start_rest == 0 && rule.length_rest == 0;
  if (!is_whole) place.rest = place.rest + multiple * rule.length_rest + rule.start_rest;
  if (place.rest < 0 || (!is_whole && place.rest >= denominator)) {
    const Exact carry = floor(place.rest / denominator);
    place.whole += (long)carry;
    place.rest = fmax(place.rest - carry * denominator, (Exact)0);
  }
  return place;
}

INLINE long pick_at(Rule rule, long output, bool rounds) {
  const Place place = place_at(rule, 2 * output + rule.centred, rule.offset);
  return place.whole + (rounds && 2 * place.rest >= rule.denominator);
}

// Correctly rounded, given the correctly rounded `inverse` of `b`.
INLINE Exact quotient_of(Exact a, Exact b, Exact inverse) {
  const Exact rough = a * inverse;
  return fma(fma(-rough, b, a), inverse, rough);
}

// From the series of sin(t) / t, for t = pi x / 3, or with 4 lobes pi x / 8. The sines of its multiples
// follow.
INLINE Exact lanczos(Exact x) {
  const Exact square = x * x * NINTH_OF_PI_SQUARED * (LOBES == 3 ? 1 : (Exact)9 / 64);
  Exact factors[SINC_TERMS] = {1}, sinc = 0;
  UNROLL for (int n = 1; n < SINC_TERMS; ++n) factors[n] = factors[n - 1] / (-2 * n * (2 * n + 1));
  UNROLL for (int n = SINC_TERMS - 1; n >= 0; --n) sinc = fma(sinc, square, factors[n]);
  const Exact sin_squared = sinc * sinc * square, cos_2t = 1 - 2 * sin_squared;
  const Exact weight = sinc * sinc *
                       (LOBES == 3 ? 1 - sin_squared * ((Exact)4 / 3)
                                   : (1 - sin_squared) * cos_2t * (2 * cos_2t * cos_2t - 1));
  return x >= LOBES || x == 1 || x == 2 || x == 3 ? 0 : x == 0 ? 1 : weight;
}

// As cardinal_spline in cpp/plan/scale/taps.cpp, less its constant factor.
INLINE Exact spline(Exact x) {
  const int whole = x;
  const Exact t = x - whole, u = 1 - t, decay = SPLINE_DECAY;
  Exact coefficient = 1, power = decay;
  UNROLL for (int bit = 1; bit < LOBES; bit *= 2, power *= power) coefficient *= whole & bit ? power : 1;
  const Exact near = (whole == 0 ? decay : 1 / decay) * u * u * u + (4 - 3 * t * t * (1 + u)),
              far = (4 - 3 * u * u * (1 + t)) + decay * t * t * t;
  return x >= LOBES || (t == 0 && whole > 0) ? 0 : coefficient * (near + decay * far);
}

INLINE Exact filter_at(Exact x, Exact a) {
  if (METHOD == LINEAR) return x < 1 ? 1 - x : 0;
  if (METHOD == LANCZOS) return lanczos(x);
  if (METHOD == SPLINE) return spline(x);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

// An output's taps, from the position `start` on.
typedef struct {
  long start;
  int count;
  Exact rest, last;  // of its place, and of an area's end
  Exact lost;        // the raw weight that counts in the sum, and belongs to no tap
  Exact sum, inverse;
  int heaviest;
  Exact heaviest_weight;  // with the slivers'
  Exact sliver;           // 0 if it has none
#if KEPT_TAPS
  Exact kept[KEPT_TAPS];  // all its raw weights, where they are few and costly
#endif
} RuledTaps;

// A filter's. These two are not yet normalised.
INLINE RuledTaps taps_around(Rule rule, Place place) {
  return MAKE(RuledTaps){place.whole + 1 - rule.side, 2 * (int)rule.side, place.rest};
}

INLINE RuledTaps ruled_taps(Rule rule, long output) {
  if (METHOD == AREA) {
    const Place from = place_at(rule, output, 0), to = place_at(rule, output + 1, 0);
    return MAKE(RuledTaps){from.whole, (int)max(to.whole - from.whole, 0L) + 1, from.rest, to.rest};
  }
  return taps_around(rule, place_at(rule, 2 * output + rule.centred, rule.offset));
}

INLINE Exact new_weight(Rule rule, const RuledTaps* taps, int tap) {
  const Exact denominator = rule.denominator;
  if (METHOD == AREA) {
    if (tap >= taps->count) return 0;
    return taps->count == 1         ? denominator
           : tap == 0               ? denominator - taps->rest
           : tap == taps->count - 1 ? taps->last
                                    : denominator;
  }
  const Exact distance = ((Exact)(tap + 1 - (int)rule.side) * denominator - taps->rest) * rule.times;
  return filter_at(fabs(quotient_of(distance, rule.unit, 1 / rule.unit)), rule.cubic_a);
}

INLINE Exact raw_weight(Rule rule, const RuledTaps* taps, int tap) {
#if KEPT_TAPS
  Exact weight = 0;  // an index would take them out of the registers
  UNROLL for (int i = 0; i < KEPT_TAPS; ++i) weight = i == tap ? taps->kept[i] : weight;
  return weight;
#else
  return new_weight(rule, taps, tap);
#endif
}

INLINE Exact share_of(Rule rule, const RuledTaps* taps, int tap) {
  return quotient_of(raw_weight(rule, taps, tap), taps->sum, taps->inverse);
}

// Makes the taps from `begin` to `end` sum to 1. The slivers among them go to the heaviest.
INLINE void normalise_taps(Rule rule, RuledTaps* taps, int begin, int end) {
  Exact heaviest = -INFINITY, excess = 0;
  bool has_slivers = false;
  const bool interpolates = METHOD != AREA && rule.unit == rule.denominator;
  const bool is_between = fmin(taps->rest, rule.denominator - taps->rest) >= rule.sliver * rule.denominator;
  taps->sliver = interpolates && is_between ? 0 : rule.sliver;
  taps->sum = taps->lost;
#if KEPT_TAPS
  UNROLL for (int tap = 0; tap < KEPT_TAPS; ++tap) taps->kept[tap] = new_weight(rule, taps, tap);
  begin = 0, end = KEPT_TAPS;  // as they are on a signal; constants let the next loop unroll
#endif
  UNROLL_BY(8) for (int tap = begin; tap < end; ++tap) {
    const Exact weight = raw_weight(rule, taps, tap), sum = taps->sum + (weight - excess);
#if COMPENSATES
    excess = (sum - taps->sum) - (weight - excess);
#endif
    taps->sum = sum;
    if (weight > heaviest) heaviest = weight, taps->heaviest = tap;
    has_slivers |=
        taps->sliver > 0 && weight != 0 && fabs(weight) < (METHOD == AREA ? rule.denominator : 1) * 0x1p-16f;
  }
  taps->inverse = 1 / taps->sum;
  taps->heaviest_weight = quotient_of(heaviest, taps->sum, taps->inverse);
  NO_UNROLL for (int tap = begin; has_slivers && tap < end; ++tap) {
    const Exact weight = share_of(rule, taps, tap);
    if (fabs(weight) < taps->sliver) taps->heaviest_weight += weight;
  }
}

// The same for very many taps, whose raw weights have that `sum`. The middle one counts as the heaviest.
INLINE void divide_taps(Rule rule, RuledTaps* taps, Exact sum) {
  taps->sum = sum + taps->lost, taps->inverse = 1 / taps->sum, taps->sliver = rule.sliver;
  taps->heaviest = taps->count / 2, taps->heaviest_weight = share_of(rule, taps, taps->heaviest);
}

INLINE Exact ruled_weight(Rule rule, const RuledTaps* taps, int tap) {
  const Exact weight = share_of(rule, taps, tap);
  return !(rule.sliver > 0)            ? weight
         : tap == taps->heaviest       ? taps->heaviest_weight
         : fabs(weight) < taps->sliver ? 0
                                       : weight;
}

INLINE int round_half_away(Exact value) { return (int)(value + (value < 0 ? -0.5f : 0.5f)); }
