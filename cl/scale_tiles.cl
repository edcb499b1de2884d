// Scale in two steps through local memory, a tile of TILE_ROWS x TILE_LENGTH outputs per work-group.
// Slices are stacked into one tall image, and a row is its W * INNER elements, whatever the channels.
//
//                  HEIGHT_FIRST, to shrink      width first, to enlarge
//   first step     down:   input -> held        across: input -> held
//   second step    across: held -> output       down:   held -> output
//
// Going down, a work-item takes packs of DOWN_LANES elements along a row, which all share their weights.
// Going across, it takes LANES channels of one pixel, and keeps their weights for many rows.
// Depth is pass 0, and is applied as the input is read.

#define DEPTH PASS(0)
#if HEIGHT_FIRST
#define DOWN PASS(1)
#define ACROSS PASS(2)
#define DOWN_WIDTH WIDTH_1
#define ACROSS_WIDTH WIDTH_2
#define FIRST_LANES DOWN_LANES
#define SECOND_LANES LANES
#else
#define ACROSS PASS(1)
#define DOWN PASS(2)
#define ACROSS_WIDTH WIDTH_1
#define DOWN_WIDTH WIDTH_2
#define FIRST_LANES LANES
#define SECOND_LANES DOWN_LANES
#endif

#define SLICES (OUTER * OUTPUTS_D)
#define ROWS (SLICES * OUTPUTS_H)
#define INPUT_LENGTH (SIZE_W * INNER)
#define OUTPUT_LENGTH (OUTPUTS_W * INNER)
#define VALUES_PER_PACK (PACK_BYTES / 4)

// Where a tile starts, and where the part of the input that it holds does.
typedef struct {
  Index top, left, held_top, held_left;
} Tile;

// A step covers a grid of rows by packs. Work-items stand in rows as wide as fit, and take turns.
#define ITEMS_ACROSS(packs) CEIL_DIV(packs, CEIL_DIV(packs, GROUP))
#define ITEMS_DOWN(packs) (GROUP / ITEMS_ACROSS(packs))

// `row` is a row of the tall image whose depth is already scaled.
INLINE void read_input(Value values[FIRST_LANES], global const In* input, Index row, Index element,
                       Tables tables, Sizes sizes) {
  Index outer = row;
  const Index h = take(&outer, SIZE_H), z = take(&outer, OUTPUTS_D);
  if (!IS_IDENTITY_0) row = (outer * SIZE_D + first_tap(DEPTH, tables, z)) * SIZE_H + h;
  Sum sums[FIRST_LANES];
  UNROLL for (int lane = 0; lane < FIRST_LANES; ++lane) sums[lane] = start_sum(DEPTH, tables, z);
  UNROLL for (int tap = 0; tap < WIDTH_0; ++tap) {
    const Pack pack =
        load_global(input + row * INPUT_LENGTH + element + tap * STRIDE_0, FIRST_LANES * IN_BYTES);
    const Weight weight = weight_of(DEPTH, tables, z, tap);
    UNROLL for (int lane = 0; lane < FIRST_LANES; ++lane) {
      add_tap(&sums[lane], DEPTH, weight, decode(lane_of(pack, lane, IN_BYTES), sizes));
    }
  }
  UNROLL for (int lane = 0; lane < FIRST_LANES; ++lane) values[lane] = end_sum(sums[lane], DEPTH);
}

INLINE void hold(local uint* to, const Sum sums[FIRST_LANES], Pass pass) {
  UNROLL for (int first = 0; first < FIRST_LANES; first += VALUES_PER_PACK) {
    Pack pack;
    UNROLL for (int i = 0; i < LEAST(FIRST_LANES, VALUES_PER_PACK); ++i) {
      pack.word[i] = as_uint(end_sum(sums[first + i], pass));
    }
    store_local(to + first, LEAST(FIRST_LANES, VALUES_PER_PACK) * 4, pack);
  }
}

INLINE void read_held(Value values[SECOND_LANES], local const uint* from) {
  UNROLL for (int first = 0; first < SECOND_LANES; first += VALUES_PER_PACK) {
    const Pack pack = load_local(from + first, LEAST(SECOND_LANES, VALUES_PER_PACK) * 4);
    UNROLL for (int i = 0; i < LEAST(SECOND_LANES, VALUES_PER_PACK); ++i) values[first + i] =
        as_value(pack.word[i]);
  }
}

INLINE void write_output(global Out* output, Index row, Index element, const Sum sums[SECOND_LANES],
                         Pass pass, Sizes sizes) {
  Pack pack = {{0}};
  UNROLL for (int lane = 0; lane < SECOND_LANES; ++lane) {
    set_lane(&pack, lane, OUT_BYTES, encode(end_sum(sums[lane], pass), sizes));
  }
  if ((ROWS % TILE_ROWS == 0 || row < ROWS) &&
      (OUTPUT_LENGTH % TILE_LENGTH == 0 || element < OUTPUT_LENGTH)) {
    store_global(output + row * OUTPUT_LENGTH + element, SECOND_LANES * OUT_BYTES, pack);
  }
}

#define DOWN_PACKS ((HEIGHT_FIRST ? HELD_LENGTH : TILE_LENGTH) / DOWN_LANES)

INLINE void step_down(Tile tile, global const In* input, local uint* held, global Out* output, Tables tables,
                      Sizes sizes) {
  Index item_row = get_local_id(0);
  const int item_column = take(&item_row, ITEMS_ACROSS(DOWN_PACKS));
  if (item_row >= ITEMS_DOWN(DOWN_PACKS)) return;
  UNROLL for (int first_row = 0; first_row < TILE_ROWS; first_row += ITEMS_DOWN(DOWN_PACKS)) {
    const int row = first_row + item_row;
    if (first_row + ITEMS_DOWN(DOWN_PACKS) > TILE_ROWS && row >= TILE_ROWS) break;
    Index slice = ROWS % TILE_ROWS == 0 ? tile.top + row : min(tile.top + row, (Index)ROWS - 1);
    const Index y = take(&slice, OUTPUTS_H), source_row = slice * SIZE_H + first_tap(DOWN, tables, y);
    const Sum start = start_sum(DOWN, tables, y);
    Weight weights[DOWN_WIDTH];
    UNROLL for (int tap = 0; tap < DOWN_WIDTH; ++tap) weights[tap] = weight_of(DOWN, tables, y, tap);

    UNROLL for (int first_pack = 0; first_pack < DOWN_PACKS; first_pack += ITEMS_ACROSS(DOWN_PACKS)) {
      const int element = (first_pack + item_column) * DOWN_LANES;
      if (first_pack + ITEMS_ACROSS(DOWN_PACKS) > DOWN_PACKS && element >= DOWN_PACKS * DOWN_LANES) break;
      Sum sums[DOWN_LANES];
      UNROLL for (int lane = 0; lane < DOWN_LANES; ++lane) sums[lane] = start;
      UNROLL for (int tap = 0; tap < DOWN_WIDTH; ++tap) {
        Value values[DOWN_LANES];
#if HEIGHT_FIRST
        const Index source = min(tile.held_left + element, (Index)INPUT_LENGTH - DOWN_LANES);
        read_input(values, input, source_row + tap, source, tables, sizes);
#else
        read_held(values, held + (source_row - tile.held_top + tap) * HELD_LENGTH + element);
#endif
        UNROLL for (int lane = 0; lane < DOWN_LANES; ++lane)
            add_tap(&sums[lane], DOWN, weights[tap], values[lane]);
      }
#if HEIGHT_FIRST
      hold(held + row * HELD_LENGTH + element, sums, DOWN);
#else
      write_output(output, tile.top + row, tile.left + element, sums, DOWN, sizes);
#endif
    }
  }
}

#define ACROSS_PACKS (TILE_LENGTH / LANES)

INLINE void step_across(Tile tile, global const In* input, local uint* held, global Out* output,
                        Tables tables, Sizes sizes) {
  Index item_row = get_local_id(0);
  const int item_column = take(&item_row, ITEMS_ACROSS(ACROSS_PACKS));
  if (item_row >= ITEMS_DOWN(ACROSS_PACKS)) return;
  UNROLL for (int first_pack = 0; first_pack < ACROSS_PACKS; first_pack += ITEMS_ACROSS(ACROSS_PACKS)) {
    const int element = (first_pack + item_column) * LANES;
    if (first_pack + ITEMS_ACROSS(ACROSS_PACKS) > ACROSS_PACKS && element >= TILE_LENGTH) break;
    Index x = min(tile.left + element, (Index)OUTPUT_LENGTH - LANES);
    const Index channel = take(&x, INNER), source = first_tap(ACROSS, tables, x) * INNER + channel;
    const Sum start = start_sum(ACROSS, tables, x);
    Weight weights[ACROSS_WIDTH];
    UNROLL for (int tap = 0; tap < ACROSS_WIDTH; ++tap) weights[tap] = weight_of(ACROSS, tables, x, tap);

    UNROLL for (int first_row = 0; first_row < HELD_ROWS; first_row += ITEMS_DOWN(ACROSS_PACKS)) {
      // A work-item past the last row repeats it and stores nothing: a branch would hold its loads back.
      const bool exists =
          first_row + ITEMS_DOWN(ACROSS_PACKS) <= HELD_ROWS || first_row + item_row < HELD_ROWS;
      const int row = exists ? first_row + item_row : HELD_ROWS - 1;
      Sum sums[LANES];
      UNROLL for (int lane = 0; lane < LANES; ++lane) sums[lane] = start;
      UNROLL for (int tap = 0; tap < ACROSS_WIDTH; ++tap) {
        Value values[LANES];
#if HEIGHT_FIRST
        read_held(values, held + row * HELD_LENGTH + (source - tile.held_left) + tap * INNER);
#else
        const Index source_row = min(tile.held_top + row, (Index)SLICES * SIZE_H - 1);
        read_input(values, input + tap * INNER, source_row, source, tables, sizes);
#endif
        UNROLL for (int lane = 0; lane < LANES; ++lane)
            add_tap(&sums[lane], ACROSS, weights[tap], values[lane]);
      }
#if HEIGHT_FIRST
      if (exists) write_output(output, tile.top + row, tile.left + element, sums, ACROSS, sizes);
#else
      if (exists) hold(held + row * HELD_LENGTH + element, sums, ACROSS);
#endif
    }
  }
}

// The table at LOWEST has, for each output of the second step, the first input that it or a later one reads.
kernel WHOLE_GROUP void run(global const In* restrict input, global Out* restrict output, Tables tables,
                            Sizes sizes) {
  local uint4 held[CEIL_DIV(HELD_ROWS * HELD_LENGTH, VALUES_PER_PACK)];
  Index group = get_group_id(0);
  Tile tile;
  tile.left = take(&group, CEIL_DIV(OUTPUT_LENGTH, TILE_LENGTH)) * TILE_LENGTH;
  tile.top = group * TILE_ROWS;
#if HEIGHT_FIRST
  tile.held_left = tables[LOWEST + tile.left / INNER] * (Index)INNER / DOWN_LANES * DOWN_LANES;
  step_down(tile, input, (local uint*)held, output, tables, sizes);
  barrier(CLK_LOCAL_MEM_FENCE);
  step_across(tile, input, (local uint*)held, output, tables, sizes);
#else
  Index slice = tile.top;
  const Index y = take(&slice, OUTPUTS_H);
  tile.held_top = slice * SIZE_H + tables[LOWEST + y];
  step_across(tile, input, (local uint*)held, output, tables, sizes);
  barrier(CLK_LOCAL_MEM_FENCE);
  step_down(tile, input, (local uint*)held, output, tables, sizes);
#endif
}
