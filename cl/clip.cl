// Limits results in place, as cpp/plan/clip.h says: a work-item takes one element.

INLINE long key_of(ulong bits, const Sizes* sizes) {
  const int spare = 64 - 8 * OUT_BYTES;
  return (long)((bits ^ FLIP ^ ((long)(bits << spare) < 0 ? MAGNITUDE : 0)) << spare) >> spare;
}

KERNEL void run(GLOBAL Out* output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const ulong bits = output[item];
  if ((bits & MAGNITUDE) > INFINITY_BITS || (HAS_MARKER && (bits & MARKED_MASK) == MARKED_BITS)) return;
  if (key_of(bits, sizes) < key_of(LOW, sizes)) output[item] = LOW;
  if (key_of(bits, sizes) > key_of(HIGH, sizes)) output[item] = HIGH;
}
