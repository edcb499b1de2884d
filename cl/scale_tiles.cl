// Scale in two steps through local memory, a tile of TILE_ROWS x TILE_LENGTH outputs per work-group.
// Slices are stacked into one tall image, and a row is its W * INNER elements, whatever the channels.
//
//                  HEIGHT_FIRST, to shrink      width first, to enlarge
//   first step     down:   input -> held        across: input -> held
//   second step    across: held -> output       down:   held -> output
//
// Going across, a work-item takes LANES channels of one pixel, and keeps their weights for many rows.
// Going down, it takes CHUNKS packs of DOWN_LANES elements in a block of BLOCK_ROWS rows, and reads each
// source row once. For that, row b of every block has BLOCK_TAPS taps from BLOCK_OFFSETS[b] on, with
// weights of 0 where it needs fewer. To shrink by 2.5:
//
//   source row   0 1 2 3 4 5 6 7 8 9
//   row 0        w w w w w 0
//   row 1            0 w w w w w
//
// Depth is pass 0. It is applied as the input is read, and then a tile keeps within one slice.

#define DEPTH PASS(0)
#if HEIGHT_FIRST
#define DOWN PASS(1)
#define ACROSS PASS(2)
#define ACROSS_WIDTH WIDTH_2
#define FIRST_LANES DOWN_LANES
#define SECOND_LANES LANES
#else
#define ACROSS PASS(1)
#define DOWN PASS(2)
#define ACROSS_WIDTH WIDTH_1
#define FIRST_LANES LANES
#define SECOND_LANES DOWN_LANES
#endif

#define TILE_ROWS (TILE_BLOCKS * BLOCK_ROWS)
#define BLOCKS (OUTER * OUTPUTS_D * SLICE_BLOCKS)
#define INPUT_LENGTH (SIZE_W * INNER)
#define OUTPUT_LENGTH (OUTPUTS_W * INNER)
#define VALUES_PER_PACK (PACK_BYTES / 4)

typedef struct {
  global const In* input;
  global Out* output;
  local uint* held;
  Index first_block, left;    // where it starts in the output
  Index held_top, held_left;  // where what it holds starts in the tall image
  Index depth_shift;  // from rows of the tall image to those of the input's first slice that they read
  Sum depth_start;
  Weight depth_weights[WIDTH_0];
} Tile;

// Moves `source`, which is in the input's row `top`, down by `row`. Rows that only zeros weigh may lie
// outside the array. The host says how many from either end can, and those alone are clamped.
// `spread` is how far apart the `top` of a tile's work-items lie.
INLINE global const In* rows_below(global const In* source, Index top, int row, int spread) {
  const Index last = (OUTER * SIZE_D - WIDTH_0 + 1) * SIZE_H - 1;
  const bool is_safe = row >= ROWS_ABOVE && row + spread <= SAFE_ROWS;
  return source + (is_safe ? row : clamp(top + row, (Index)0, last) - top) * (Index)INPUT_LENGTH;
}

INLINE void read_input(Value values[FIRST_LANES], const Tile* tile, global const In* source, Sizes sizes) {
  Sum sums[FIRST_LANES];
  UNROLL for (int lane = 0; lane < FIRST_LANES; ++lane) sums[lane] = tile->depth_start;
  UNROLL for (int tap = 0; tap < WIDTH_0; ++tap) {
    const Pack pack = load_global(source + tap * STRIDE_0, FIRST_LANES * IN_BYTES);
    UNROLL for (int lane = 0; lane < FIRST_LANES; ++lane) {
      add_product(&sums[lane], DEPTH, tile->depth_weights[tap], decode(lane_of(pack, lane, IN_BYTES), sizes));
    }
  }
  UNROLL for (int lane = 0; lane < FIRST_LANES; ++lane) values[lane] = end_sum(sums[lane], DEPTH);
}

// Where weights have 16 bits, bytes go down ROW_STEP = 2 rows at a time. Two lanes share a value:
//
//   upper row   a b c d        values   a A b B   a A b B   c C d D   c C d D
//   lower row   A B C D        lane     0         1         2         3
INLINE void read_row_pair(Value values[DOWN_LANES], global const In* upper_row, global const In* lower_row) {
  const Pack upper = load_global(upper_row, DOWN_LANES), lower = load_global(lower_row, DOWN_LANES);
  const uint signs = IN_KIND == SIGNED ? 0x80808080 : 0;
  UNROLL for (int lane = 0; lane < DOWN_LANES; lane += 2) {
    const uint order = lane % 4 == 0 ? 0x5140 : 0x7362;
    values[lane] = values[lane + 1] = permute_bytes(upper.word[lane / 4], lower.word[lane / 4], order) ^ signs;
  }
}

INLINE void add_down(Sum* sum, Weight weight, Value value, int lane, Sizes sizes) {
#if ROW_STEP == 2
  sum->total = add_byte_pair(sum->total, weight, value, lane % 2);
#else
  add_product(sum, DOWN, weight, value);
#endif
}

INLINE void hold(local uint* to, const Sum sums[FIRST_LANES], Pass pass) {
  UNROLL for (int first = 0; first < FIRST_LANES; first += VALUES_PER_PACK) {
    Pack pack = {{0}};
    UNROLL for (int i = 0; i < LEAST(FIRST_LANES, VALUES_PER_PACK); ++i) {
      pack.word[i] = as_uint(end_sum(sums[first + i], pass));
    }
    store_local(to + first, LEAST(FIRST_LANES, VALUES_PER_PACK) * 4, pack);
  }
}

INLINE void read_held(Value values[SECOND_LANES], local const uint* from) {
  UNROLL for (int first = 0; first < SECOND_LANES; first += VALUES_PER_PACK) {
    const Pack pack = load_local(from + first, LEAST(SECOND_LANES, VALUES_PER_PACK) * 4);
    UNROLL for (int i = 0; i < LEAST(SECOND_LANES, VALUES_PER_PACK); ++i) {
      values[first + i] = as_value(pack.word[i]);
    }
  }
}

// `check` becomes NaN if a result is. It may also if two are infinite, which only costs a second look.
INLINE void write_output(global Out* to, bool exists, const Sum sums[SECOND_LANES], Pass pass, float* check,
                         Sizes sizes) {
  Pack pack = {{0}};
  UNROLL for (int lane = 0; lane < SECOND_LANES; ++lane) {
    const Value value = end_sum(sums[lane], pass);
    set_lane(&pack, lane, OUT_BYTES, encode(value, sizes));
    *check += value;
  }
  if (exists) store_global(to, SECOND_LANES * OUT_BYTES, pack);
}

// The output's row for a row of the tile, or -1. Each slice is padded to whole blocks.
INLINE Index output_row(const Tile* tile, int row) {
  Index slice = tile->first_block * BLOCK_ROWS + row;
  const Index y = take(&slice, SLICE_BLOCKS * BLOCK_ROWS);
  const bool exists = y < OUTPUTS_H && (BLOCKS % TILE_BLOCKS == 0 || slice < OUTER * OUTPUTS_D);
  return exists ? slice * OUTPUTS_H + y : -1;
}

#define DOWN_ITEMS (HELD_LENGTH / DOWN_LANES / CHUNKS)
#define CHUNK_STEP (DOWN_ITEMS * DOWN_LANES)

// A block's record has its first source row, then a bias for each of its rows if there is any, then weights.
#define RECORD_WEIGHTS (RECORD_HAS_BIAS ? 1 + BLOCK_ROWS : 1)
#define RECORD_PACKS CEIL_DIV(RECORD_WEIGHTS + BLOCK_ROWS * BLOCK_TAPS / ROW_STEP, VALUES_PER_PACK)

INLINE uint word_of(const Pack record[RECORD_PACKS], int word) { return record[word / 4].word[word % 4]; }

INLINE void scale_block(const Tile* tile, int block, int element, Tables tables, float* check, Sizes sizes) {
  const int offsets[BLOCK_ROWS] = BLOCK_OFFSETS;
  Index slice = tile->first_block + block;
  const Index in_slice = take(&slice, SLICE_BLOCKS);
  global const uint4* entry = (global const uint4*)(tables + RECORDS) + in_slice * RECORD_PACKS;
  Pack record[RECORD_PACKS];
  UNROLL for (int p = 0; p < RECORD_PACKS; ++p) record[p] = pack_of(entry[p]);
  const Index top = slice * SIZE_H + (int)word_of(record, 0);

  UNROLL for (int chunk = 0; chunk < CHUNKS; ++chunk) {
    const int column = element + chunk * CHUNK_STEP;
    Sum sums[BLOCK_ROWS][DOWN_LANES];
    UNROLL for (int b = 0; b < BLOCK_ROWS; ++b) {
      const Sum start = sum_from(DOWN, RECORD_HAS_BIAS ? as_value(word_of(record, 1 + b)) : 0);
      UNROLL for (int lane = 0; lane < DOWN_LANES; ++lane) sums[b][lane] = start;
    }
    UNROLL for (int row = 0; row < BLOCK_SPAN; row += ROW_STEP) {
      Value values[DOWN_LANES];
#if HEIGHT_FIRST
      const Index input_top = top + tile->depth_shift;
      const Index start =
          input_top * INPUT_LENGTH + min(tile->held_left + column, (Index)INPUT_LENGTH - DOWN_LANES);
      global const In* source = rows_below(tile->input + start, input_top, row, 1);
      if (ROW_STEP == 1) read_input(values, tile, source, sizes);
      if (ROW_STEP == 2) read_row_pair(values, source, rows_below(tile->input + start, input_top, row + 1, 1));
#else
      local const uint* source = tile->held + ((int)(top - tile->held_top) * HELD_LENGTH + element);
      read_held(values, source + (row * HELD_LENGTH + chunk * CHUNK_STEP));
#endif
      UNROLL for (int b = 0; b < BLOCK_ROWS; ++b) {
        if (row < offsets[b] || row >= offsets[b] + BLOCK_TAPS) continue;
        const Weight weight = as_value(word_of(record, RECORD_WEIGHTS + (b * BLOCK_TAPS + row - offsets[b]) / ROW_STEP));
        UNROLL for (int lane = 0; lane < DOWN_LANES; ++lane)
            add_down(&sums[b][lane], weight, values[lane], lane, sizes);
      }
    }
    UNROLL for (int b = 0; b < BLOCK_ROWS; ++b) {
#if HEIGHT_FIRST
      hold(tile->held + (block * BLOCK_ROWS * HELD_LENGTH + element) + (b * HELD_LENGTH + chunk * CHUNK_STEP),
           sums[b], DOWN);
#else
      const Index y = in_slice * BLOCK_ROWS, last_left = (OUTPUT_LENGTH - 1) / TILE_LENGTH * TILE_LENGTH;
      const bool exists =
          ((SLICE_BLOCKS - 1) * BLOCK_ROWS + b < OUTPUTS_H || y + b < OUTPUTS_H) &&
          (last_left + (chunk + 1) * CHUNK_STEP <= OUTPUT_LENGTH || tile->left + column < OUTPUT_LENGTH);
      global Out* corner = tile->output + ((slice * OUTPUTS_H + y) * OUTPUT_LENGTH + tile->left + element);
      write_output(corner + (b * OUTPUT_LENGTH + chunk * CHUNK_STEP), exists, sums[b], DOWN, check, sizes);
#endif
    }
  }
}

INLINE void step_down(const Tile* tile, Tables tables, float* check, Sizes sizes) {
  const int blocks = BLOCKS % TILE_BLOCKS == 0 ? TILE_BLOCKS : LEAST(TILE_BLOCKS, BLOCKS - tile->first_block);
  NO_UNROLL for (int item = get_local_id(0); item < blocks * DOWN_ITEMS; item += GROUP) {
    scale_block(tile, (uint)item / DOWN_ITEMS, (uint)item % DOWN_ITEMS * DOWN_LANES, tables, check, sizes);
  }
}

// Going across, work-items stand in rows as wide as fit, and take turns.
#define ACROSS_PACKS (TILE_LENGTH / LANES)
#define ITEMS_ACROSS CEIL_DIV(ACROSS_PACKS, CEIL_DIV(ACROSS_PACKS, GROUP))
#define ITEMS_DOWN LEAST(GROUP / ITEMS_ACROSS, HELD_ROWS)

// Scales one column of the tile in every ITEMS_DOWN-th row from `item_row` on.
INLINE void scale_column(const Tile* tile, int item_row, int element, Tables tables, float* check,
                         Sizes sizes) {
  const bool in_row = OUTPUT_LENGTH % TILE_LENGTH == 0 || tile->left + element < OUTPUT_LENGTH;
  Index x = in_row ? tile->left + element : OUTPUT_LENGTH - LANES;
  const Index channel = take(&x, INNER), column = first_tap(ACROSS, tables, x) * INNER + channel;
  const Sum start = start_sum(ACROSS, tables, x);
  Weight weights[ACROSS_WIDTH];
  UNROLL for (int tap = 0; tap < ACROSS_WIDTH; ++tap) weights[tap] = weight_of(ACROSS, tables, x, tap);

  UNROLL for (int row = 0; row < HELD_ROWS; row += ITEMS_DOWN) {
    const bool in_tile = row + ITEMS_DOWN <= HELD_ROWS || row + item_row < HELD_ROWS;
#if HEIGHT_FIRST
    const Index target = output_row(tile, row + item_row);
    if (!in_tile || target < 0) continue;
#endif
    Sum sums[LANES];
    UNROLL for (int lane = 0; lane < LANES; ++lane) sums[lane] = start;
    UNROLL for (int tap = 0; tap < ACROSS_WIDTH; ++tap) {
      Value values[LANES];
#if HEIGHT_FIRST
      local const uint* source = tile->held + (item_row * HELD_LENGTH + (int)(column - tile->held_left));
      read_held(values, source + (row * HELD_LENGTH + tap * INNER));
#else
      const Index top = tile->held_top + tile->depth_shift + item_row;
      global const In* source = rows_below(tile->input + (top * INPUT_LENGTH + column), top, row, ITEMS_DOWN);
      read_input(values, tile, source + tap * INNER, sizes);
#endif
      UNROLL for (int lane = 0; lane < LANES; ++lane)
          add_product(&sums[lane], ACROSS, weights[tap], values[lane]);
    }
#if HEIGHT_FIRST
    write_output(tile->output + (target * OUTPUT_LENGTH + tile->left + element), in_row, sums, ACROSS, check,
                 sizes);
#else
    if (in_tile) hold(tile->held + (item_row * HELD_LENGTH + element) + row * HELD_LENGTH, sums, ACROSS);
#endif
  }
}

INLINE void step_across(const Tile* tile, Tables tables, float* check, Sizes sizes) {
  const uint item_row = (uint)get_local_id(0) / ITEMS_ACROSS,
             item_column = (uint)get_local_id(0) % ITEMS_ACROSS;
  if (ITEMS_DOWN * ITEMS_ACROSS < GROUP && item_row >= ITEMS_DOWN) return;
  NO_UNROLL for (int pack = item_column; pack < ACROSS_PACKS; pack += ITEMS_ACROSS) {
    scale_column(tile, item_row, pack * LANES, tables, check, sizes);
  }
}

// The steps multiply by every weight, so a 0 turns an infinity or a NaN into a NaN that should not be.
// Outputs that came out as NaN are computed again, with care.
INLINE void repair(const Tile* tile, Tables tables, Sizes sizes) {
  NO_UNROLL for (int item = get_local_id(0); item < TILE_ROWS * TILE_LENGTH; item += GROUP) {
    Index outer = output_row(tile, item / TILE_LENGTH), x = tile->left + item % TILE_LENGTH;
    if (outer < 0 || x >= OUTPUT_LENGTH) continue;
    global Out* result = tile->output + (outer * OUTPUT_LENGTH + x);
    if (!isnan((float)decode(*result, sizes))) continue;
    const Index channel = take(&x, INNER), y = take(&outer, OUTPUTS_H), z = take(&outer, OUTPUTS_D);
    *result = sample(tile->input + (outer * SIZE_D * STRIDE_0 + channel), 1, z, y, x, tables, sizes).word[0];
  }
}

// The table at LOWEST has, for each pixel or block of the second step, the first input that it or a later
// one reads.
kernel WHOLE_GROUP void run(global const In* restrict input, global Out* restrict output, Tables tables,
                            Sizes sizes) {
  local uint4 held[CEIL_DIV(HELD_ROWS * HELD_LENGTH, VALUES_PER_PACK)];
  local int needs_repair;
  Tile tile = {input, output, (local uint*)held};
  Index group = get_group_id(0);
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
