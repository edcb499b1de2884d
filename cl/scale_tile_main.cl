// The kernel that runs scale_steps.cl on a tile.

// The steps multiply by every weight, so a 0 turns an infinity or a NaN into a NaN that should not be.
// Outputs that came out as NaN are computed again, with care.
INLINE void repair(const Tile* tile, Tables tables, const Sizes* sizes) {
  NO_UNROLL for (int item = get_local_id(0); item < TILE_ROWS * TILE_LENGTH; item += GROUP) {
    const Target target = target_of(tile, item / TILE_LENGTH);
    Index outer = target.row, x = tile->left + item % TILE_LENGTH;
    if (!target.exists || x >= OUTPUT_LENGTH) continue;
    GLOBAL Out* result = tile->output + (outer * OUTPUT_LENGTH + x);
    if (!isnan((float)decode(*result, sizes))) continue;
    const Index channel = take(&x, INNER), y = take(&outer, OUTPUTS_H), z = take(&outer, OUTPUTS_D);
    *result = sample(tile->input + (outer * SIZE_D * STRIDE_0 + channel), 1, z, y, x, tables, sizes).word[0];
  }
}

// The table at LOWEST has, for each pixel or block of the second step, the first input that it or a later
// one reads.
KERNEL WHOLE_GROUP void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Tables tables,
                            Sizes given) {
  const Sizes* const sizes = &given;
  SHARED uint4 held[CEIL_DIV(HELD_ROWS * HELD_LENGTH, HELD_PER_PACK)];
  SHARED int needs_repair;
  Tile tile = {input, output, (LOCAL Held*)held};
  Index group = GROUP_ID;
  tile.left = take(&group, CEIL_DIV(OUTPUT_LENGTH, TILE_LENGTH)) * TILE_LENGTH;
  tile.first_block = group * TILE_BLOCKS;

  const Index slice = (UnsignedIndex)tile.first_block / SLICE_BLOCKS, z = (UnsignedIndex)slice % OUTPUTS_D;
  tile.depth_shift =
      IS_IDENTITY_0 ? 0 : (slice / OUTPUTS_D * SIZE_D + first_tap(DEPTH, tables, z) - slice) * SIZE_H;
  tile.depth_start = start_sum(DEPTH, tables, z);
  UNROLL for (int tap = 0; tap < WIDTH_0; ++tap) tile.depth_weights[tap] = weight_of(DEPTH, tables, z, tap);

  const bool has_floats = IN_KIND > SIGNED;
  if (has_floats && get_local_id(0) == 0) needs_repair = false;
  float check = 0;
#if HEIGHT_FIRST
  tile.held_left = tables[LOWEST + tile.left / INNER] * (Index)INNER & -DOWN_LANES;
  step_down(&tile, tables, &check, sizes);
  barrier(CLK_LOCAL_MEM_FENCE);
  step_across(&tile, tables, &check, sizes);
#else
  tile.held_top = slice * SIZE_H + tables[LOWEST + tile.first_block - slice * SLICE_BLOCKS];
  step_across(&tile, tables, &check, sizes);
  barrier(CLK_LOCAL_MEM_FENCE);
  step_down(&tile, tables, &check, sizes);
#endif
  if (!has_floats) return;
  if (isnan(check)) atomic_or(&needs_repair, true);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (needs_repair) repair(&tile, tables, sizes);
}
