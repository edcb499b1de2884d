// From any dtype to any other: one pack of LANES elements per work-item.

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Pack source = load_within(input, item * LANES, LANES, ELEMENTS);
  Pack result = {{0}};
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    const Bits bits = lane_of(source, lane, IN_BYTES);
    const Real value = to_real(bits, IN_BYTES, IN_KIND);
    set_lane(&result, lane, OUT_BYTES,
             IN_KIND <= SIGNED && OUT_KIND <= SIGNED
                 ? saturated(bits, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND)
                 : to_bits(BY_WAY_OF_FLOAT ? (float)value : value, OUT_BYTES, OUT_KIND, HALF_EVEN));
  }
  store_within(output, item * LANES, LANES, ELEMENTS, result);
}
