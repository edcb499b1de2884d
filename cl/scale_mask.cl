// The last step of a masked scale: a work-item rounds one of the unmasked `values`, unless it has a missing
// tap. The passes are those of the mask's plan.

INLINE bool has_missing_tap(GLOBAL const In* input, Index item, Tables tables, const Sizes* sizes) {
  const Footprint taps = footprint_of(item, tables, sizes);
  const Pass inner = PASS(0), middle = PASS(1), outer = PASS(2);
  bool found = start_sum(inner, tables, taps.at[0]).total != 0 ||
               start_sum(middle, tables, taps.at[1]).total != 0 ||
               start_sum(outer, tables, taps.at[2]).total != 0;
  for (Index k = 0; k < outer.width; ++k) {
    for (Index j = 0; j < middle.width; ++j) {
      if (weight_of(outer, tables, taps.at[2], k) * weight_of(middle, tables, taps.at[1], j) == 0) continue;
      GLOBAL const In* line = input + line_of(taps, k, j, sizes);
      for (Index i = 0; i < inner.width; ++i)
        found |= IS_MISSING(line[tap_offset(inner, taps.first[0], i)]) &&
                 weight_of(inner, tables, taps.at[0], i) != 0;
    }
  }
  return found;
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL const uchar* restrict values,
                GLOBAL Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Pack pack = load_global(values + (size_t)item * VALUE_BYTES, VALUE_BYTES);
  const ulong bits = upsample(pack.word[1], pack.word[0]);
  const Real value =
      VALUE_BYTES == 8 && VALUE_KIND == FLOAT ? real_constant(bits) : to_real(bits, VALUE_BYTES, VALUE_KIND);
  const Bits result = VALUE_KIND <= SIGNED && OUT_KIND <= SIGNED
                          ? saturated(bits, VALUE_BYTES, VALUE_KIND, OUT_BYTES, OUT_KIND)
                      : VALUE_BYTES == OUT_BYTES && VALUE_KIND == OUT_KIND
                          ? bits
                          : to_bits(value, OUT_BYTES, OUT_KIND, HALF_EVEN);
  const bool is_missing = PICKS ? IS_MISSING(bits) : has_missing_tap(input, item, tables, sizes);
  output[item] = is_missing ? (Bits)OUTPUT_NODATA : AVOIDED(result, value);
}
