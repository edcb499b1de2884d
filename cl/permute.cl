// Reorders the axes of an array: a work-item writes one element.

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index counts[] = {COUNT_0, COUNT_1, COUNT_2, COUNT_3, COUNT_4, COUNT_5, COUNT_6};
  const Index steps[] = {STEP_0, STEP_1, STEP_2, STEP_3, STEP_4, STEP_5, STEP_6};
  Index rest = item, offset = 0;
  UNROLL for (int axis = AXES - 1; axis >= 0; --axis) offset += take(&rest, counts[axis]) * steps[axis];
  output[item] = input[offset];
}
