// Scale with nothing shared between work-items: each computes LANES channels of one pixel in REPEATS rows.

kernel void run(global const In* restrict input, global Out* restrict output, Tables tables, Sizes sizes) {
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER / LANES) * LANES, x = take(&item, OUTPUTS_W);
  const Index rows = OUTER * OUTPUTS_D * OUTPUTS_H, first_row = item * REPEATS;

  // Rows past the end repeat the last one, so that all loads are in flight before the first store.
  Pack packs[REPEATS] = {{{0}}};
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    Index outer = min(first_row + r, rows - 1);
    const Index y = take(&outer, OUTPUTS_H), z = take(&outer, OUTPUTS_D);
    const Index outputs[3] = {COORDINATE(0, z, y, x), COORDINATE(1, z, y, x), COORDINATE(2, z, y, x)};
    Value values[LANES];
    sample(values, input + (outer * OUTER_STRIDE + channel), outputs, tables, sizes);
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        set_lane(&packs[r], lane, OUT_BYTES, encode(values[lane], sizes));
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    const Index offset = ((first_row + r) * OUTPUTS_W + x) * INNER + channel;
    if (first_row + r < rows) store_global(output + offset, LANES * OUT_BYTES, packs[r]);
  }
}
