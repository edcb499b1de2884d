// The steps around the counting of cpp/plan/min_valid.h: a work-item flags an element, or judges a result.

#if FLAGS

KERNEL void run(GLOBAL const In* restrict input, GLOBAL uchar* restrict flags, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Bits bits = input[input_offset(item, sizes)];
  flags[item] = IS_MISSING(bits) == (bool)IS_SHARE;
}

#else

KERNEL void run(GLOBAL const float* restrict counts, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  if (counts[item] < as_float((uint)LOWEST) || counts[item] > as_float((uint)HIGHEST))
    output[item] = OUTPUT_NODATA;
}

#endif
