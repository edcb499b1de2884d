// Scale with nothing shared between work-items: each computes LANES channels of one pixel in REPEATS rows.

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER / LANES) * LANES, x = take(&item, OUTPUTS_W);
  const Index rows = OUTER * OUTPUTS_D * OUTPUTS_H, first_row = item * REPEATS;

  // Rows past the end repeat the last one, so that all loads are in flight before the first store.
  Pack packs[REPEATS];
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    Index outer = min(first_row + r, rows - 1);
    const Index y = take(&outer, OUTPUTS_H), z = take(&outer, OUTPUTS_D);
    packs[r] = sample(input + (outer * OUTER_STRIDE + channel), LANES, z, y, x, tables, sizes);
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    const Index offset = ((first_row + r) * OUTPUTS_W + x) * INNER + channel;
    if (first_row + r < rows) store_global(output + offset, LANES * OUT_BYTES, packs[r]);
  }
}
