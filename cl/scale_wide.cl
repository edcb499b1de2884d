// A work-item weighs all the taps of one element in Wide: for missing values, and on a device without float64
// for whatever takes that elsewhere. A pass's bias is the weight of the constant border.

// A sum that does not drift.
typedef struct {
  Wide total;
  Real lost;
} Tally;

INLINE void add_to(Tally* tally, Wide term) {
#if EMULATES_DOUBLE
  tally->total = plus(tally->total, term);
#else
  add_compensated(&tally->total, &tally->lost, term);
#endif
}

// `weights` are those of the present taps, or with alpha the taps' alphas.
typedef struct {
  Tally values, weights;
  Real least, greatest;
} Mean;

INLINE void add_element(Mean* mean, Wide weight, Bits bits, Bits alpha_bits, const Sizes* sizes) {
#if HAS_NODATA
  if (IS_MISSING(bits)) return;
#endif
  const Real value = to_real(bits, IN_BYTES, IN_KIND), alpha = to_real(alpha_bits, IN_BYTES, IN_KIND);
  if (rounded(weight) == 0 || (ALPHA_CHANNELS && alpha == 0)) return;
  if (ALPHA_CHANNELS) weight = times(weight, to_wide(alpha));
  add_to(&mean->values, times(weight, to_wide(value)));
  add_to(&mean->weights, weight);
  mean->least = fmin(mean->least, value), mean->greatest = fmax(mean->greatest, value);
}

INLINE Wide wide_at(Tables table, Index index) { return ((GLOBAL const Wide*)table)[index]; }

INLINE Wide wide_weight(Pass pass, Tables tables, Index output, Index tap) {
  return wide_at(tables + pass.weights, tap * pass.outputs + output);
}

// The weight of the taps that lie outside on this pass's axis or on earlier ones.
INLINE Wide or_outside(Wide earlier, Pass pass, Tables tables, Index output) {
  if (!pass.has_bias) return earlier;
  const Wide inside = plus(to_wide(1), times(earlier, to_wide(-1)));
  return plus(earlier, times(inside, wide_at(tables + pass.bias, output)));
}

INLINE Bits result_of(Mean mean, bool is_alpha, const Sizes* sizes) {
  const Real weight = rounded(mean.weights.total);
  Real value =
      rounded(HAS_NODATA || ALPHA_CHANNELS ? over(mean.values.total, mean.weights.total) : mean.values.total);
  // Rounding alone could take a mean past its taps. Equal ones give their value under any weights.
  if (!MAY_OVERSHOOT || mean.least == mean.greatest)
    value = value < mean.least ? mean.least : value > mean.greatest ? mean.greatest : value;
  if (ALPHA_CHANNELS) {
    const bool has_colour = OUT_KIND > SIGNED ? weight != 0 : weight > LEAST_ALPHA;
    value = is_alpha ? weight : has_colour ? value : 0;
  }
  if (OUT_BYTES == 1) value = (float)value;
  const Bits result = to_bits(value, OUT_BYTES, OUT_KIND, HALF_EVEN);
#if HAS_NODATA
  return weight == 0 ? (Bits)OUTPUT_NODATA : AVOIDED(result, value);
#else
  return result;
#endif
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Footprint taps = footprint_of(item, tables, sizes);
  const Index to_alpha =
      ALPHA_CHANNELS ? ALPHA_CHANNELS - 1 - item % max((Index)ALPHA_CHANNELS, (Index)1) : 0;
  const Pass inner = PASS(0), middle = PASS(1), outer = PASS(2);

  Mean mean = {{to_wide(0), 0}, {to_wide(0), 0}, INFINITY, -INFINITY};
  Wide outside = or_outside(to_wide(0), inner, tables, taps.at[0]);
  outside = or_outside(or_outside(outside, middle, tables, taps.at[1]), outer, tables, taps.at[2]);
  add_element(&mean, outside, BORDER_ELEMENT, BORDER_ELEMENT, sizes);
  for (Index k = 0; k < outer.width; ++k) {
    for (Index j = 0; j < middle.width; ++j) {
      GLOBAL const In* line = input + line_of(taps, k, j, sizes);
      const Wide share =
          times(wide_weight(outer, tables, taps.at[2], k), wide_weight(middle, tables, taps.at[1], j));
      for (Index i = 0; i < inner.width; ++i) {
        GLOBAL const In* tap = line + tap_offset(inner, taps.first[0], i);
        add_element(&mean, times(share, wide_weight(inner, tables, taps.at[0], i)), *tap, tap[to_alpha],
                    sizes);
      }
    }
  }
  output[item] = result_of(mean, to_alpha == 0, sizes);
}
