// Scale with nothing shared between work-items: each computes LANES_1 channels of one pixel in REPEATS rows.

// The one of those that belongs to the axis of pass `n`.
#define OF_PASS(n, d, h, w) (AXIS_##n == DEPTH ? (d) : AXIS_##n == HEIGHT ? (h) : (w))
#define AIM(n)                                                           \
  reader.taps[n] = taps_of(PASS(n), tables, OF_PASS(n, z, y, x), sizes), \
  reader.strides[n] = OF_PASS(n, IN_D, IN_H, IN_W)

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER / LANES_1) * LANES_1, x = take(&item, OUTPUTS_W);
  const Index rows = OUTER * OUTPUTS_D * OUTPUTS_H;

  // Rows past the end repeat the last one, so that all loads are in flight before the first store.
  Value values[REPEATS][MOST_VALUES];
  Spot spots[REPEATS];
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    Index slice = min(item * REPEATS + r, rows - 1);
    const Index y = take(&slice, OUTPUTS_H);
    spots[r] = MAKE(Spot){{slice, y, x, channel}};
    const Index z = take(&slice, OUTPUTS_D);
    Reader reader = {input, 0, LINES_1, LANES_1, READ_PACK_1, {0}, {PASS(0), PASS(1), PASS(2)}};
    AIM(0), AIM(1), AIM(2);
    weigh_thrice(values[r], &reader, OFFSET(IN, slice, 0, 0, 0, channel), sizes);
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) write_lanes(output, spots[r], values[r], LANES_1, LANES_1, sizes);
}
