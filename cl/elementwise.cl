// Floor, quantize and dequantize: one pack of LANES elements per work-item.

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

INLINE Bits apply(Bits bits, Quant quant, const Sizes* sizes) {
  if (OPERATION == FLOOR) return floor_bits(bits);
  if (OPERATION == QUANTIZE) {
    return quantize(to_real(bits, IN_BYTES, IN_KIND), quant.mantissa, quant.exponent, quant.zero_point,
                    ROUNDING, OUT_BYTES, OUT_KIND);
  }
  const Real level = (int)(to_integer(bits, IN_BYTES, IN_KIND) - quant.zero_point);
  return to_float_bits(level * quant.scale, OUT_BYTES, OUT_KIND);
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                GLOBAL const Quant* restrict quants, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Pack source = load_within(input, item * LANES, LANES, ELEMENTS);
  Pack result = {{0}};
  Index row = item * LANES, within = PER_CHANNEL ? take(&row, INNER) : 0,
        channel = PER_CHANNEL ? take(&row, SIZE_W) : 0;
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    set_lane(&result, lane, OUT_BYTES, apply(lane_of(source, lane, IN_BYTES), quants[channel], sizes));
    if (PER_CHANNEL && ++within == INNER) within = 0, channel = channel + 1 < SIZE_W ? channel + 1 : 0;
  }
  store_within(output, item * LANES, LANES, ELEMENTS, result);
}
