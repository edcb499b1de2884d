// Scale with missing values: a work-item weighs the other taps of one element. A pass's bias is the weight of
// the constant border.

typedef struct {
  Real sum, lost, weight, lost_weight, least, greatest;
} Mean;

INLINE void add_present(Mean* mean, Real weight, Bits bits, const Sizes* sizes) {
  if (weight == 0 || IS_MISSING(bits)) return;
  const Real value = to_real(bits, IN_BYTES, IN_KIND);
  add_compensated(&mean->sum, &mean->lost, weight * value);
  add_compensated(&mean->weight, &mean->lost_weight, weight);
  mean->least = fmin(mean->least, value), mean->greatest = fmax(mean->greatest, value);
}

kernel void run(global const In* restrict input, global Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index image = item;
  const Index channel = take(&image, INNER), x = take(&image, OUTPUTS_W), y = take(&image, OUTPUTS_H),
              z = take(&image, OUTPUTS_D);
  global const In* source = input + (image * OUTER_STRIDE + channel);
  const Pass inner = PASS(0), middle = PASS(1), outer = PASS(2);
  const Index at[3] = {COORDINATE(0), COORDINATE(1), COORDINATE(2)};
  const Index first[3] = {first_tap(inner, tables, at[0]), first_tap(middle, tables, at[1]),
                          first_tap(outer, tables, at[2])};

  Mean mean = {0, 0, 0, 0, INFINITY, -INFINITY};
  Real outside = start_sum(inner, tables, at[0]).total;
  outside += (1 - outside) * start_sum(middle, tables, at[1]).total;
  outside += (1 - outside) * start_sum(outer, tables, at[2]).total;
  add_present(&mean, outside, BORDER_ELEMENT, sizes);
  for (Index k = 0; k < outer.width; ++k) {
    for (Index j = 0; j < middle.width; ++j) {
      global const In* line = source + (tap_offset(outer, first[2], k) + tap_offset(middle, first[1], j));
      const Real share = weight_of(outer, tables, at[2], k) * weight_of(middle, tables, at[1], j);
      for (Index i = 0; i < inner.width; ++i)
        add_present(&mean, share * weight_of(inner, tables, at[0], i), line[tap_offset(inner, first[0], i)],
                    sizes);
    }
  }
  const Real rough = mean.sum / mean.weight;
  const Real value = rough < mean.least ? mean.least : rough > mean.greatest ? mean.greatest : rough;
  output[item] = mean.weight == 0
                     ? (Bits)OUTPUT_NODATA
                     : to_bits(OUT_BYTES == 1 ? (float)value : value, OUT_BYTES, OUT_KIND, HALF_EVEN);
}
