// Floor, quantize, dequantize and casts. A work-item takes REPEATS packs of LANES elements, SPREAD packs
// apart.

INLINE Bits floor_bits(Bits bits) {
  if (IN_KIND == UNSIGNED) return bits;
  // A device may flush subnormals, and would then give -0 for a negative one.
  const Bits sign = (Bits)1 << (8 * IN_BYTES - 1);
  const Real value = to_real(bits, IN_BYTES, IN_KIND);
  const Real whole = bits > sign ? fmin(floor(value), (Real)-1) : floor(value);
  return value != value ? bits : to_float_bits(whole, IN_BYTES, IN_KIND);
}

typedef struct {
  float scale, mantissa;
  int exponent, zero_point;
} Quant;

INLINE Bits apply(Bits bits, GLOBAL const Quant* quant, const Sizes* sizes) {
  if (CASTS) return cast(bits, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND, BY_WAY_OF_FLOAT);
  if (OPERATION == FLOOR) return floor_bits(bits);
  if (OPERATION == QUANTIZE) {
    return quantize(to_real(bits, IN_BYTES, IN_KIND), quant->mantissa, quant->exponent, quant->zero_point,
                    ROUNDING, OUT_BYTES, OUT_KIND);
  }
  const Real level = (int)(to_integer(bits, IN_BYTES, IN_KIND) - quant->zero_point);
  return to_float_bits(level * quant->scale, OUT_BYTES, OUT_KIND);
}

INLINE Pack read_pack(GLOBAL const In* input, Index first, const Sizes* sizes) {
  if (IS_DENSE) return load_within(input, first, LANES, ELEMENTS);
  Pack pack = {{0}};
  UNROLL for (int lane = 0; lane < LANES; ++lane)
      set_lane(&pack, lane, IN_BYTES, input[input_offset(min(first + lane, (Index)ELEMENTS - 1), sizes)]);
  return pack;
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                GLOBAL const Quant* restrict quants, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index member = take(&item, SPREAD), first = (item * REPEATS * SPREAD + member) * LANES;
  Pack sources[REPEATS];
  UNROLL for (int r = 0; r < REPEATS; ++r) sources[r] = read_pack(input, first + r * SPREAD * LANES, sizes);
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    Pack result = {{0}};
    Index row = first + r * SPREAD * LANES, within = PER_CHANNEL ? take(&row, INNER) : 0,
          channel = PER_CHANNEL ? take(&row, CHANNELS) : 0;
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      set_lane(&result, lane, OUT_BYTES, apply(lane_of(sources[r], lane, IN_BYTES), quants + channel, sizes));
      if (PER_CHANNEL && ++within == INNER) within = 0, channel = channel + 1 < CHANNELS ? channel + 1 : 0;
    }
    store_within(output, first + r * SPREAD * LANES, LANES, ELEMENTS, result);
  }
}
