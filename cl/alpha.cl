// Into or out of premultiplied colours, as ScaleSettings describes it. A work-item converts LANES elements of
// one pixel.

#define STORED LEAST(LANES, PACK_BYTES / OUT_BYTES)

// `last` is the pixel's alpha.
INLINE Bits converted(Bits own, Bits last, bool is_alpha, const Sizes* sizes) {
#if IN_BYTES == 1 && OUT_BYTES == 1
  return is_alpha     ? own
         : MULTIPLIES ? (own * last + 128) * 257 >> 16
         : last == 0  ? own
                      : min(255 * own / last, 255u);
#else
  const Real value = to_real(own, IN_BYTES, IN_KIND), carried = to_real(last, IN_BYTES, IN_KIND),
             unit = real_constant(UNIT_BITS);
  const Real alpha = MULTIPLIES || unit == 1 ? carried : over(carried, unit);
  const bool has_colour = MULTIPLIES || OUT_KIND > SIGNED ? alpha != 0 : alpha > LEAST_ALPHA;
  const Real result = is_alpha      ? (MULTIPLIES ? alpha * unit : alpha)
                      : !has_colour ? 0
                      : MULTIPLIES  ? value * alpha
                                    : over(value, alpha);
  return to_bits(OUT_BYTES == 1 ? (float)result : result, OUT_BYTES, OUT_KIND, HALF_EVEN);
#endif
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  Index pixel = get_global_id(0);
  if (pixel >= ITEMS) return;
  const Index first = pixel * LANES, channel = take(&pixel, ALPHA_CHANNELS / LANES) * LANES;
  const Bits last = input[input_offset((pixel + 1) * ALPHA_CHANNELS - 1, sizes)];
  Pack packs[LANES / STORED] = {{{0}}};
  UNROLL for (int i = 0; i < LANES; ++i) {
    const Bits own = input[input_offset(first + i, sizes)];
    set_lane(&packs[i / STORED], i % STORED, OUT_BYTES,
             converted(own, last, channel + i == ALPHA_CHANNELS - 1, sizes));
  }
  UNROLL for (int i = 0; i < LANES; i += STORED)
      store_global(output + first + i, STORED * OUT_BYTES, packs[i / STORED]);
}
