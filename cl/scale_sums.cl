// The arithmetic of a scale's passes, as cpp/plan/scale.h defines it. Each kind defines:
//   Value                            what a pass reads and gives
//   decode(bits), encode(value)      from the input's elements, and to the result's
//   Sum, no_sum(centre), add_product(sum, weight, value), join_sums(sum, other), end_sum(sum, taps)
// Only sums that take differences read `centre`, which is the heaviest tap's value.

#if FIXED_POINT

typedef int Value;
#if WIDE_SUMS
typedef ulong Sum;
#else
typedef uint Sum;
#endif

#define SIGN_BIT (IN_KIND == SIGNED ? 128 : 0)

INLINE Value decode(Bits bits, const Sizes* sizes) { return bits ^ SIGN_BIT; }

INLINE Bits encode(Value value, const Sizes* sizes) {
  if (!REQUANTIZES) return value ^ SIGN_BIT;
  const float level =
      (float)(value - (SIGN_BIT << FRACTION_BITS)) * as_float((127 - (int)FRACTION_BITS) << 23);
  return STORE_LEVEL((Real)(level - INPUT_ZERO), HALF_EVEN);
}

INLINE Sum no_sum(Pass pass, const Taps* taps, Value centre) {
  return (FOLLOWS_RULE ? 0 : taps->bias) + (Sum)((1L << pass.shift) / 2 - ((long)pass.middle << pass.shift));
}

INLINE void add_product(Sum* sum, Pass pass, Weight weight, Value value) {
  *sum += (Term)((Sum)weight * (Sum)value + (1 << pass.product_shift) / 2) >> pass.product_shift;
}

INLINE void join_sums(Sum* sum, Sum other) { *sum += other; }

INLINE Value end_sum(Sum sum, Pass pass, const Taps* taps, const Sizes* sizes) {
  const int value = (int)((Term)(sum + (FOLLOWS_RULE ? taps->bias : 0)) >> pass.shift) + pass.middle;
  return pass.clips ? clamp(value, 0, 255) : value;
}

#else

// Long sums are settled every few taps, so that they do not drift.
#define SETTLED_TAPS 8

typedef struct {
  Real part;
#if COMPENSATES
  Real total, lost;
#endif
} Tally;

INLINE void settle_tally(Tally* tally) {
#if COMPENSATES
  add_compensated(&tally->total, &tally->lost, tally->part);
  tally->part = 0;
#endif
}

INLINE Real total_of(Tally tally) {
#if COMPENSATES
  return tally.total + (tally.part + tally.lost);
#else
  return tally.part;
#endif
}

INLINE Bits encode_real(Real value, const Sizes* sizes) {
  if (REQUANTIZES) return STORE_LEVEL(value - INPUT_ZERO, HALF_EVEN);
  if (BY_WAY_OF_FLOAT) value = (float)value;
  // Integers make no NaN.
  const Bits result = IN_KIND <= SIGNED && SCALED_KIND <= SIGNED
                          ? to_integer_bits(value, SCALED_BYTES, SCALED_KIND, HALF_EVEN)
                          : to_bits(value, SCALED_BYTES, SCALED_KIND, HALF_EVEN);
#if SKIPS_MISSING
  return AVOIDED(result, value);
#else
  return result;
#endif
}

#if SKIPS_MISSING

// The mean of the present taps, and their weight.
typedef struct {
  Real mean, weight;
} Value;

typedef struct {
  Tally values, weights;
  Real least, greatest;
} Sum;

INLINE Value decode(Bits bits, const Sizes* sizes) {
  const bool is_missing = IS_MISSING(bits);
  return MAKE(Value){is_missing ? 0 : to_real(bits, IN_BYTES, IN_KIND), (Real)(is_missing ? 0 : 1)};
}

INLINE Bits encode(Value value, const Sizes* sizes) {
  return value.weight == 0 ? (Bits)OUTPUT_NODATA : encode_real(value.mean, sizes);
}

INLINE Sum no_sum(Pass pass, const Taps* taps, Value centre) {
  return MAKE(Sum){{-0.0f}, {0}, INFINITY, -INFINITY};
}

INLINE void add_product(Sum* sum, Pass pass, Weight weight, Value value) {
  const Real share = weight * value.weight;
  sum->values.part = multiply_add(share, value.mean, sum->values.part);
  sum->weights.part += share;
  if (!KEEPS_FLAT || share == 0) return;
  sum->least = value.mean < sum->least ? value.mean : sum->least;
  sum->greatest = value.mean > sum->greatest ? value.mean : sum->greatest;
}

INLINE void settle(Sum* sum) { settle_tally(&sum->values), settle_tally(&sum->weights); }

INLINE void join_sums(Sum* sum, Sum other) {
  sum->values.part += total_of(other.values), sum->weights.part += total_of(other.weights);
  sum->least = fmin(sum->least, other.least), sum->greatest = fmax(sum->greatest, other.greatest);
}

// Rounding alone could take a mean past its taps.
INLINE Value end_sum(Sum sum, Pass pass, const Taps* taps, const Sizes* sizes) {
  const Real weight = total_of(sum.weights), mean = total_of(sum.values) / weight;
  const Real bounded = !KEEPS_FLAT           ? mean
                       : mean < sum.least    ? sum.least
                       : mean > sum.greatest ? sum.greatest
                                             : mean;
  return MAKE(Value){weight == 0 ? 0 : bounded, weight};
}

#else

// Where no coarser dtype rounds the result, taps are weighed by their differences from the heaviest. So equal
// taps give exactly their value, and a mean stays among its taps. Halved, a difference cannot overflow.
typedef Real Value;

typedef struct {
  Tally tally;
  Real centre, half_centre;
} Sum;

INLINE Value decode(Bits bits, const Sizes* sizes) {
#if MARKS_MISSING
  return IS_MISSING(bits) ? 1 : 0;
#else
  return to_real(bits, IN_BYTES, IN_KIND);
#endif
}

#define encode encode_real

INLINE Sum no_sum(Pass pass, const Taps* taps, Value centre) {
  if (!TAKES_DIFFERENCES) return MAKE(Sum){{-0.0f}};
  const Real finite = isfinite(centre) ? centre : 0;
  return MAKE(Sum){{0}, pass.has_bias ? finite : centre, finite * 0.5f};
}

INLINE void add_product(Sum* sum, Pass pass, Weight weight, Value value) {
  const Real term = TAKES_DIFFERENCES ? multiply_add(value, (Real)-0.5f, sum->half_centre) : value;
  sum->tally.part = multiply_add(weight, term, sum->tally.part);
}

INLINE void settle(Sum* sum) { settle_tally(&sum->tally); }

INLINE void join_sums(Sum* sum, Sum other) { sum->tally.part += total_of(other.tally); }

// A sum of these is infinite if all its terms are the same infinity.
INLINE Real if_infinite(Real value) { return isinf(value) ? value : as_float(0x7fc00000); }

INLINE Value end_sum(Sum sum, Pass pass, const Taps* taps, const Sizes* sizes) {
  if (!TAKES_DIFFERENCES) return total_of(sum.tally);
  const Real total = total_of(sum.tally);
  return HAS_FMA ? fma(total, (Real)-2, sum.centre) : sum.centre - total - total;
}

#endif
#endif

// The heaviest tap's difference is 0, so it is left out, unless the border may outweigh it.
INLINE Index skipped_taps(Pass pass) { return TAKES_DIFFERENCES && !pass.has_bias; }

INLINE void begin_sums(Sum* sums, const Value* centres, int count, Pass pass, const Taps* taps,
                       const Sizes* sizes) {
  FOR_EACH (i, count, MOST_VALUES) {
#if !FIXED_POINT
    if (pass.has_bias) {
      const Value border = decode(BORDER_ELEMENT, sizes);
      sums[i] = no_sum(pass, taps, taps->centre < 0 ? border : centres[i]);
      if (taps->bias != 0) add_product(&sums[i], pass, taps->bias, border);
      continue;
    }
#endif
    sums[i] = no_sum(pass, taps, centres[i]);
  }
}

// A weight of 0 must not spread a NaN or an infinity.
INLINE void add_products(Sum* sums, const Value* values, int count, Pass pass, Weight weight, Index turn) {
  FOR_EACH (i, count, MOST_VALUES) {
    Sum sum = sums[i];
    add_product(&sum, pass, weight, values[i]);
    if (!pass.has_zeros || weight != 0) sums[i] = sum;
#if COMPENSATES
    if (pass.width > MOST_PLAIN_TAPS && turn % SETTLED_TAPS == SETTLED_TAPS - 1) settle(&sums[i]);
#endif
  }
}
