// The two steps of scale_tile.cl.

#define DOWN_ITEMS (HELD_LENGTH / DOWN_LANES / CHUNKS)
#define CHUNK_STEP (DOWN_ITEMS * DOWN_LANES)

// A block's record has its first source row, then a bias for each of its rows if there is any, then weights.
#define RECORD_WEIGHTS (RECORD_HAS_BIAS ? 1 + BLOCK_ROWS : 1)
#define RECORD_PACKS CEIL_DIV(RECORD_WEIGHTS + BLOCK_ROWS * BLOCK_TAPS / ROW_STEP, 4)

INLINE uint word_of(const Pack record[RECORD_PACKS], int word) { return record[word / 4].word[word % 4]; }

INLINE void scale_block(const Tile* tile, int block, int element, Tables tables, float* check,
                        const Sizes* sizes) {
  const int offsets[BLOCK_ROWS] = BLOCK_OFFSETS;
  Index slice = tile->first_block + block;
  const Index in_slice = take(&slice, SLICE_BLOCKS);
  GLOBAL const uint4* entry = (GLOBAL const uint4*)(tables + RECORDS) + in_slice * RECORD_PACKS;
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
      GLOBAL const In* source = rows_below(tile->input + start, input_top, row, 1);
      if (ROW_STEP == 1) read_input(values, tile, source, sizes);
      if (ROW_STEP == 2)
        read_row_pair(values, source, rows_below(tile->input + start, input_top, row + 1, 1));
#else
      LOCAL const Held* source = tile->held + ((int)(top - tile->held_top) * HELD_LENGTH + element);
      read_held(values, source + (row * HELD_LENGTH + chunk * CHUNK_STEP));
#endif
      UNROLL for (int b = 0; b < BLOCK_ROWS; ++b) {
        if (row < offsets[b] || row >= offsets[b] + BLOCK_TAPS) continue;
        const Weight weight =
            as_value(word_of(record, RECORD_WEIGHTS + (b * BLOCK_TAPS + row - offsets[b]) / ROW_STEP));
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
      GLOBAL Out* corner = tile->output + ((slice * OUTPUTS_H + y) * OUTPUT_LENGTH + tile->left + element);
      write_output(corner + (b * OUTPUT_LENGTH + chunk * CHUNK_STEP), exists, sums[b], DOWN, check, sizes);
#endif
    }
  }
}

INLINE void step_down(const Tile* tile, Tables tables, float* check, const Sizes* sizes) {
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
                         const Sizes* sizes) {
  const bool in_row = OUTPUT_LENGTH % TILE_LENGTH == 0 || tile->left + element < OUTPUT_LENGTH;
  Index x = in_row ? tile->left + element : OUTPUT_LENGTH - LANES;
  const Index channel = take(&x, INNER), column = first_tap(ACROSS, tables, x) * INNER + channel;
  const Sum start = start_sum(ACROSS, tables, x);
  Weight weights[ACROSS_WIDTH];
  UNROLL for (int tap = 0; tap < ACROSS_WIDTH; ++tap) weights[tap] = weight_of(ACROSS, tables, x, tap);

  UNROLL for (int row = 0; row < HELD_ROWS; row += ITEMS_DOWN) {
    const bool in_tile = row + ITEMS_DOWN <= HELD_ROWS || row + item_row < HELD_ROWS;
#if HEIGHT_FIRST
    const Target target = target_of(tile, item_row + row);
    if (!in_tile || (PADS_SLICES && !target.exists)) continue;
#endif
    Sum sums[LANES];
    UNROLL for (int lane = 0; lane < LANES; ++lane) sums[lane] = start;
    UNROLL for (int tap = 0; tap < ACROSS_WIDTH; ++tap) {
      Value values[LANES];
#if HEIGHT_FIRST
      LOCAL const Held* source = tile->held + (item_row * HELD_LENGTH + (int)(column - tile->held_left));
      read_held(values, source + (row * HELD_LENGTH + tap * INNER));
#else
      const Index top = tile->held_top + tile->depth_shift + item_row;
      GLOBAL const In* source = rows_below(tile->input + (top * INPUT_LENGTH + column), top, row, ITEMS_DOWN);
      read_input(values, tile, source + tap * INNER, sizes);
#endif
      UNROLL for (int lane = 0; lane < LANES; ++lane)
          add_product(&sums[lane], ACROSS, weights[tap], values[lane]);
    }
#if HEIGHT_FIRST
    const Index top = target_of(tile, item_row).row;
    GLOBAL Out* corner = tile->output + (top * OUTPUT_LENGTH + tile->left + element);
    write_output(corner + (target.row - top) * OUTPUT_LENGTH, target.exists && in_row, sums, ACROSS, check,
                 sizes);
#else
    if (in_tile) hold(tile->held + (item_row * HELD_LENGTH + element) + row * HELD_LENGTH, sums, ACROSS);
#endif
  }
}

INLINE void step_across(const Tile* tile, Tables tables, float* check, const Sizes* sizes) {
  const uint item_row = (uint)get_local_id(0) / ITEMS_ACROSS,
             item_column = (uint)get_local_id(0) % ITEMS_ACROSS;
  if (ITEMS_DOWN * ITEMS_ACROSS < GROUP && item_row >= ITEMS_DOWN) return;
  NO_UNROLL for (int pack = item_column; pack < ACROSS_PACKS; pack += ITEMS_ACROSS) {
    scale_column(tile, item_row, pack * LANES, tables, check, sizes);
  }
}
