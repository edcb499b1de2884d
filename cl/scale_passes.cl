// A launch of one step over a whole array, or of two steps over tiles.

#define STEP(n, reads_held, writes_held)                               \
  (MAKE(Step){AXIS_##n,                                                \
              LINE_AXIS_##n,                                           \
              LINES_##n,                                               \
              LANES_##n,                                               \
              READ_PACK_##n,                                           \
              WRITE_PACK_##n,                                          \
              LINE_STEP_##n,                                           \
              {{SLICES_##n, ROW_COUNT_##n, PIXELS_##n, CHANNELS_##n}}, \
              reads_held,                                              \
              writes_held})

#if !IS_TILED

KERNEL void run(GLOBAL const Source* restrict input, GLOBAL Target* restrict output, Tables tables,
                Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Tile tile = {input, output, tables, {PASS(0), PASS(1)}};
  const Step step = STEP(1, false, false);
  const Index member = take(&item, GROUP), first = item * GROUP * AT_ONCE_1 + member;
  UNROLL for (int i = 0; i < AT_ONCE_1; ++i)
      run_item(&tile, step, min(first + i * GROUP, items_of(step) - 1), sizes);
}

#else

// Tiles are all alike, so the last on each axis moves back.
KERNEL WHOLE_GROUP void run(GLOBAL const Source* restrict input, GLOBAL Target* restrict output,
                            Tables tables, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED uint4 held[CEIL_DIV(HELD_VALUES, HELD_PER_PACK)];
  const Index whole[] = WHOLE, sides[] = TILE;
  Tile tile = {input,          output, tables, {PASS(0), PASS(1), PASS(2)}, {{0}}, (LOCAL Held*)held,
               {HELD_STRIDES}, AXIS_2};
  Index group = GROUP_ID;
  UNROLL for (int axis = CHANNEL; axis >= SLICE; --axis) tile.corner.at[axis] =
      min(take(&group, CEIL_DIV(whole[axis], sides[axis])) * sides[axis], whole[axis] - sides[axis]);
  tile.held_first = first_held(&tile, HELD_SPAN, HELD_LEAD, HELD_ALIGNMENT, sizes);
  run_step(&tile, STEP(1, false, true), AT_ONCE_1, sizes);
  barrier(CLK_LOCAL_MEM_FENCE);
  run_step(&tile, STEP(2, true, false), AT_ONCE_2, sizes);
}

#endif
