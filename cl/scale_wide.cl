// On a device without float64, for whatever takes that elsewhere: a work-item weighs all the taps of one
// element in the pairs of wide.cl.

// `weights` are those of the present taps, or with alpha the taps' alphas.
typedef struct {
  Wide values, weights;
  Real least, greatest;
} Mean;

INLINE void add_element(Mean* mean, Wide weight, Bits bits, Bits alpha_bits, const Sizes* sizes) {
#if HAS_NODATA
  if (IS_MISSING(bits)) return;
#endif
  const Real value = to_real(bits, IN_BYTES, IN_KIND), alpha = to_real(alpha_bits, IN_BYTES, IN_KIND);
  if (rounded(weight) == 0 || (ALPHA_CHANNELS && alpha == 0)) return;
  if (ALPHA_CHANNELS) weight = times(weight, to_wide(alpha));
  mean->values = plus(mean->values, times(weight, to_wide(value)));
  mean->weights = plus(mean->weights, weight);
  mean->least = fmin(mean->least, value), mean->greatest = fmax(mean->greatest, value);
}

INLINE Wide wide_at(Tables table, Index index) { return ((GLOBAL const Wide*)table)[index]; }

INLINE Wide wide_weight(Pass pass, Tables tables, Index output, Index tap) {
  return pass.is_identity ? to_wide(1) : wide_at(tables + pass.weights, tap * pass.rows + output);
}

// The weight of the taps that lie outside on this pass's axis or on earlier ones.
INLINE Wide or_outside(Wide earlier, Pass pass, Tables tables, Index output) {
  if (!pass.has_bias) return earlier;
  const Wide inside = plus(to_wide(1), times(earlier, to_wide(-1)));
  return plus(earlier, times(inside, wide_at(tables + pass.bias, output)));
}

INLINE Bits result_of(Mean mean, bool is_alpha, const Sizes* sizes) {
  const Real weight = rounded(mean.weights);
  Real value = rounded(HAS_NODATA || ALPHA_CHANNELS ? over(mean.values, mean.weights) : mean.values);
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

// The one of those that belongs to the axis of pass `n`.
#define OF_PASS(n, d, h, w) (AXIS_##n == DEPTH ? (d) : AXIS_##n == HEIGHT ? (h) : (w))

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER), x = take(&item, OUTPUTS_W), y = take(&item, OUTPUTS_H),
              z = take(&item, OUTPUTS_D);
  const Index to_alpha =
      ALPHA_CHANNELS ? ALPHA_CHANNELS - 1 - channel % max((Index)ALPHA_CHANNELS, (Index)1) : 0;
  const Pass passes[] = {PASS(0), PASS(1), PASS(2)};
  const Index at[] = {OF_PASS(0, z, y, x), OF_PASS(1, z, y, x), OF_PASS(2, z, y, x)};
  const Index strides[] = {OF_PASS(0, IN_D, IN_H, IN_W), OF_PASS(1, IN_D, IN_H, IN_W),
                           OF_PASS(2, IN_D, IN_H, IN_W)};

  Index first[3];
  Wide outside = to_wide(0);
  UNROLL for (int n = 0; n < 3; ++n) {
    first[n] = taps_of(passes[n], tables, at[n], sizes).first;
    outside = or_outside(outside, passes[n], tables, at[n]);
  }
  Mean mean = {to_wide(0), to_wide(0), INFINITY, -INFINITY};
  add_element(&mean, outside, BORDER_ELEMENT, BORDER_ELEMENT, sizes);
  input += OFFSET(IN, item, 0, 0, 0, channel);
  for (Index k = 0; k < passes[2].width; ++k) {
    for (Index j = 0; j < passes[1].width; ++j) {
      GLOBAL const In* line = input + tap_index(passes[2], first[2], k) * strides[2] +
                              tap_index(passes[1], first[1], j) * strides[1];
      const Wide share =
          times(wide_weight(passes[2], tables, at[2], k), wide_weight(passes[1], tables, at[1], j));
      for (Index i = 0; i < passes[0].width; ++i) {
        GLOBAL const In* tap = line + tap_index(passes[0], first[0], i) * strides[0];
        add_element(&mean, times(share, wide_weight(passes[0], tables, at[0], i)), *tap, tap[to_alpha * IN_C],
                    sizes);
      }
    }
  }
  output[OFFSET(OUT, item, z, y, x, channel)] = result_of(mean, to_alpha == 0, sizes);
}
