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

// Values are held in 16 bits where they fit. Neighbours then lie in fewer banks of local memory.
#if HELD_BYTES == 2
typedef short Held;
#else
typedef Value Held;
#endif
#define HELD_PER_PACK (PACK_BYTES / HELD_BYTES)

typedef struct {
  GLOBAL const In* input;
  GLOBAL Out* output;
  LOCAL Held* held;
  Index first_block, left;    // where it starts in the output
  Index held_top, held_left;  // where what it holds starts in the tall image
  Index depth_shift;  // from rows of the tall image to those of the input's first slice that they read
  Sum depth_start;
  Weight depth_weights[WIDTH_0];
} Tile;

// Moves `source`, which is in the input's row `top`, down by `row`. Rows that only zeros weigh may lie
// outside the array. The host says how many from either end can, and those alone are clamped.
// `spread` is how far apart the `top` of a tile's work-items lie.
INLINE GLOBAL const In* rows_below(GLOBAL const In* source, Index top, int row, int spread) {
  const Index last = (OUTER * SIZE_D - WIDTH_0 + 1) * SIZE_H - 1;
  const bool is_safe = row >= ROWS_ABOVE && row + spread <= SAFE_ROWS;
  return source + (is_safe ? row : clamp(top + row, (Index)0, last) - top) * (Index)INPUT_LENGTH;
}

INLINE void read_input(Value values[FIRST_LANES], const Tile* tile, GLOBAL const In* source,
                       const Sizes* sizes) {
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
INLINE void read_row_pair(Value values[DOWN_LANES], GLOBAL const In* upper_row, GLOBAL const In* lower_row) {
  const Pack upper = load_global(upper_row, DOWN_LANES), lower = load_global(lower_row, DOWN_LANES);
  const uint signs = IN_KIND == SIGNED ? 0x80808080 : 0;
  UNROLL for (int lane = 0; lane < DOWN_LANES; ++lane) {
    const uint order = lane % 4 < 2 ? 0x5140 : 0x7362;
    values[lane] = permute_bytes(upper.word[lane / 4], lower.word[lane / 4], order) ^ signs;
  }
}

INLINE void add_down(Sum* sum, Weight weight, Value value, int lane, const Sizes* sizes) {
#if ROW_STEP == 2
  sum->total = add_byte_pair(sum->total, weight, value, lane % 2);
#else
  add_product(sum, DOWN, weight, value);
#endif
}

INLINE void hold(LOCAL Held* to, const Sum sums[FIRST_LANES], Pass pass) {
  UNROLL for (int first = 0; first < FIRST_LANES; first += HELD_PER_PACK) {
    Pack pack = {{0}};
    UNROLL for (int i = 0; i < LEAST(FIRST_LANES, HELD_PER_PACK); ++i) {
      set_lane(&pack, i, HELD_BYTES, as_uint(end_sum(sums[first + i], pass)));
    }
    store_local(to + first, LEAST(FIRST_LANES, HELD_PER_PACK) * HELD_BYTES, pack);
  }
}

INLINE void read_held(Value values[SECOND_LANES], LOCAL const Held* from) {
  UNROLL for (int first = 0; first < SECOND_LANES; first += HELD_PER_PACK) {
    const Pack pack = load_local(from + first, LEAST(SECOND_LANES, HELD_PER_PACK) * HELD_BYTES);
    UNROLL for (int i = 0; i < LEAST(SECOND_LANES, HELD_PER_PACK); ++i) {
      values[first + i] = as_value(to_integer(lane_of(pack, i, HELD_BYTES), HELD_BYTES, SIGNED));
    }
  }
}

// `check` becomes NaN if a result is. It may also if two are infinite, which only costs a second look.
INLINE void write_output(GLOBAL Out* to, bool exists, const Sum sums[SECOND_LANES], Pass pass, float* check,
                         const Sizes* sizes) {
  Pack pack = {{0}};
  UNROLL for (int lane = 0; lane < SECOND_LANES; ++lane) {
    const Value value = end_sum(sums[lane], pass);
    set_lane(&pack, lane, OUT_BYTES, encode(value, sizes));
    *check += value;
  }
  if (exists) store_global(to, SECOND_LANES * OUT_BYTES, pack);
}

// Each slice is padded to whole blocks.
#define PADS_SLICES (SLICE_BLOCKS * BLOCK_ROWS > OUTPUTS_H)

// The row of the output that a row of the tile is, if it exists.
typedef struct {
  Index row;
  bool exists;
} Target;

INLINE Target target_of(const Tile* tile, int row) {
  const Index padded = tile->first_block * BLOCK_ROWS + row;
  const bool in_array = BLOCKS % TILE_BLOCKS == 0 || padded < BLOCKS * BLOCK_ROWS;
  if (!PADS_SLICES) return MAKE(Target, padded, in_array);
  Index slice = padded;
  const Index y = take(&slice, SLICE_BLOCKS * BLOCK_ROWS);
  return MAKE(Target, slice * OUTPUTS_H + y, in_array && y < OUTPUTS_H);
}
