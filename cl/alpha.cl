// Into or out of premultiplied colours, as ScaleSettings describes it: a work-item converts one element.

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index pixel = item;
  const bool is_alpha = take(&pixel, ALPHA_CHANNELS) == ALPHA_CHANNELS - 1;
  const Bits own = input[input_offset(item, sizes)],
             last = input[input_offset((pixel + 1) * ALPHA_CHANNELS - 1, sizes)];
#if IN_BYTES == 1 && OUT_BYTES == 1
  output[item] = is_alpha     ? own
                 : MULTIPLIES ? (own * last + 128) * 257 >> 16
                 : last == 0  ? own
                              : min(255 * own / last, 255u);
#else
  const Real value = to_real(own, IN_BYTES, IN_KIND), carried = to_real(last, IN_BYTES, IN_KIND),
             unit = real_constant(UNIT_BITS);
  const Real alpha = MULTIPLIES ? carried : over(carried, unit);
  const bool has_colour = MULTIPLIES || OUT_KIND > SIGNED ? alpha != 0 : alpha > LEAST_ALPHA;
  const Real result = is_alpha      ? (MULTIPLIES ? alpha * unit : alpha)
                      : !has_colour ? 0
                      : MULTIPLIES  ? value * alpha
                                    : over(value, alpha);
  output[item] = to_bits(OUT_BYTES == 1 ? (float)result : result, OUT_BYTES, OUT_KIND, HALF_EVEN);
#endif
}
