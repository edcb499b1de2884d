// An input that is a view of up to 7 RUNS, each with a COUNT and a STEP. Elements count in the result's
// order.

INLINE Index input_offset(Index element, const Sizes* sizes) {
  const Index counts[] = {COUNT_0, COUNT_1, COUNT_2, COUNT_3, COUNT_4, COUNT_5, COUNT_6};
  const Index steps[] = {STEP_0, STEP_1, STEP_2, STEP_3, STEP_4, STEP_5, STEP_6};
  Index offset = ORIGIN;
  UNROLL for (int run = RUNS - 1; run > 0; --run) offset += take(&element, counts[run]) * steps[run];
  return offset + element * steps[0];
}
