// The last step of a masked scale: a work-item rounds one of the unmasked `values`, unless its mask is set.

KERNEL void run(GLOBAL const In* restrict values, GLOBAL const uchar* restrict mask,
                GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Bits bits = values[item], result = cast(bits, IN_BYTES, IN_KIND, OUT_BYTES, OUT_KIND, false);
  output[item] = mask[item] ? (Bits)OUTPUT_NODATA : AVOIDED(result, to_real(bits, IN_BYTES, IN_KIND));
}
