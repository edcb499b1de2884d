// Pooling over small windows. A work-item computes a tile of TILE_H x TILE_W outputs by LANES channels.
// It reduces each row under the tile along the width, once, and adds that to the outputs that cover it.
// Sums keep that order for every tile, so results do not depend on it. Rows are read in one of three ways:
//   by pixel    a pack of channels per tap
//   ROW_PACK    for few channels: aligned packs of that many elements along the row, taken apart in registers
//   STAGED      for few channels in rows of any length: the work-group copies whole rows to local memory

// Where a tile has several outputs, the dilation is 1.
#define SPAN_H ((TILE_H - 1) * STRIDE_H + TAPS_H)
#define SPAN_W ((TILE_W - 1) * STRIDE_W + TAPS_W)
#define TILES_H CEIL_DIV(OUTPUTS_H, TILE_H)
#define TILES_W CEIL_DIV(OUTPUTS_W, TILE_W)
#define ROW_LENGTH (SIZE_W * INNER)

// Unrolled code is bounded: first the slices stay a loop, then the rows.
#if UNROLLED_AXES == 3
#define UNROLL_SLICES UNROLL
#else
#define UNROLL_SLICES NO_UNROLL
#endif
#if UNROLLED_AXES >= 2
#define UNROLL_ROWS UNROLL
#else
#define UNROLL_ROWS NO_UNROLL
#endif

#if STAGED
#define MEMORY LOCAL
#define load_pack load_local
#define store_pack store_local
#else
#define MEMORY GLOBAL
#define load_pack load_input
#define store_pack store_global
#endif

typedef struct {
  Index index;
  bool inside;  // whether it reads the input
  bool counts;  // whether it does not overhang the padding
} Tap;

// One axis of a tile.
typedef struct {
  Axis axis;
  Index first, last_first;  // its first output, and that of the last tile
  Window window;            // of its first output
} Side;

INLINE Side side_of(Axis axis, Index first, Index last_first) {
  return MAKE(Side){axis, first, last_first, window_of(axis, first)};
}

// Whether any tile has `tap` before the input, or at `end` or after. Most taps never do, and a specialised
// program drops their tests.
INLINE bool may_leave(Side side, Index tap, Index end) {
  const Index offset = tap * side.axis.dilation - side.axis.before;
  return !SPECIALISED || side.axis.bins || offset < 0 || side.last_first * side.axis.stride + offset >= end;
}

INLINE Tap tap_of(Side side, Index tap, const Sizes* sizes) {
  const Axis axis = side.axis;
  const Index position = side.window.start + tap * axis.dilation;
  if (!may_leave(side, tap, axis.size)) return MAKE(Tap){position, true, true};
  const bool may_overhang = axis.bins || (BORDER != EXCLUDE && may_leave(side, tap, axis.size + axis.after));
  const bool counts = !may_overhang || position < side.window.limit;
  const bool inside = counts && (repeats_input(BORDER) || is_inside(position, axis.size));
  return MAKE(Tap){source_index(position, axis.size), inside, counts};
}

// This axis's factor of the divisor of the tile's `output`. One past the end may have no taps.
INLINE Index factor_of(Side side, int output, const Sizes* sizes) {
  const Axis axis = side.axis;
  const Index tap = output * axis.stride;
  if (!may_leave(side, tap, axis.size) && !may_leave(side, tap + axis.taps - 1, axis.size)) return axis.taps;
  return max(taps_of(axis, side.first + output, BORDER == EXCLUDE).count, (Index)1);
}

INLINE bool has_output(Side side, int output, Index outputs) {
  return output == 0 || side.last_first + output < outputs || side.first + output < outputs;
}

INLINE Tap both(Tap outer, Tap inner) {
  return MAKE(Tap){0, outer.inside && inner.inside, outer.counts && inner.counts};
}

INLINE Pack read_tap(MEMORY const In* from, int lanes, Tap tap, const Sizes* sizes) {
  const Pack outside = splat(tap.counts && BORDER == CONSTANT ? BORDER_BITS : NEUTRAL_BITS, IN_BYTES);
  return tap.inside ? load_pack(from, lanes * IN_BYTES) : outside;
}

// Whether a tile's `tap` belongs to its `output`.
INLINE bool covers(int output, Index tap, Axis axis) {
  return is_inside(tap - output * axis.stride, axis.taps);
}

// Adds an input row to each column of the tile. `source` is where the tile's first window starts in it.
INLINE void reduce_row(Total totals[TILE_W][LANES], MEMORY const In* source, Tap row, Index row_position,
                       Side width, const Sizes* sizes) {
#if ROW_PACK
  // The window starts ROW_SKEW elements into a pack. A pack lies wholly inside the row or wholly outside.
  Pack packs[CEIL_DIV(ROW_SKEW + ((SPAN_W - 1) * DILATION_W + 1) * LANES, ROW_PACK)];
  UNROLL for (int p = 0; p < sizeof packs / sizeof(Pack); ++p) {
    const Index offset = p * ROW_PACK - ROW_SKEW, start = width.window.start * LANES + offset;
    const bool never_leaves =
        offset >= BEFORE_W * LANES && (width.last_first * STRIDE_W - BEFORE_W) * LANES + offset < ROW_LENGTH;
    const Tap tap = {0, row.inside && (never_leaves || is_inside(start, ROW_LENGTH)), row.counts};
    packs[p] = read_tap(source + offset, ROW_PACK, tap, sizes);
  }
#endif
  UNROLL_IF_KNOWN for (Index t = 0; t < SPAN_W; ++t) {
    const Tap column = tap_of(width, t, sizes);
#if !ROW_PACK
    const Pack pack =
        read_tap(source + (column.index - width.window.start) * IN_W, LANES, both(row, column), sizes);
#endif
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
#if ROW_PACK
      const int element = ROW_SKEW + t * DILATION_W * LANES + lane;
      const Bits bits = lane_of(packs[element / ROW_PACK], element % ROW_PACK, IN_BYTES);
#else
      const Bits bits = lane_of(pack, lane, IN_BYTES);
#endif
      const Total total = total_of(bits, row_position + column.index * STEP_W, sizes);
      UNROLL for (int x = 0; x < TILE_W; ++x) {
        if (TILE_W == 1 || covers(x, t, AXIS(W))) totals[x][lane] = combine(totals[x][lane], total);
      }
    }
  }
}

// `start` is the offset of the tile's first channel in its outer slice.
INLINE void reduce_tile(Total totals[TILE_H][TILE_W][LANES], MEMORY const In* input, Index start, Side depth,
                        Side height, Side width, const Sizes* sizes) {
  MEMORY const In* corner =
      input + (start + depth.window.start * IN_D + height.window.start * IN_H + width.window.start * IN_W);
  UNROLL_SLICES for (Index s = 0; s < TAPS_D; ++s) {
    const Tap slice = tap_of(depth, s, sizes);
    UNROLL_ROWS for (Index t = 0; t < SPAN_H; ++t) {
      const Tap line = tap_of(height, t, sizes), row = both(slice, line);
      const Index position = position_of((MAKE(Point){slice.index, line.index, 0}), sizes);
      Total across[TILE_W][LANES];
      UNROLL for (int i = 0; i < TILE_W * LANES; ++i) across[i / LANES][i % LANES] = no_taps();
      // Offsets from the tile's corner are constants, unless a border folds them.
      const Index row_offset =
          (slice.index - depth.window.start) * IN_D + (line.index - height.window.start) * IN_H;
      reduce_row(across, corner + row_offset, row, position, width, sizes);
      UNROLL for (int y = 0; y < TILE_H; ++y) {
        if (TILE_H > 1 && !covers(y, t, AXIS(H))) continue;
        UNROLL for (int i = 0; i < TILE_W * LANES; ++i) {
          Total* total = &totals[y][i / LANES][i % LANES];
          *total = combine(*total, across[i / LANES][i % LANES]);
        }
      }
    }
  }
}

// `input` and `output` hold their arrays from the elements `input_origin` and `output_origin` on.
// A row of the tile is stored in packs of STORE_LANES.
INLINE void pool_tile(Index item, MEMORY const In* input, Index input_origin, MEMORY Out* output,
                      Index output_origin, GLOBAL Position* indices, const Sizes* sizes) {
  const Index channel = take(&item, INNER / LANES) * LANES, left = take(&item, TILES_W) * TILE_W;
  const Index top = take(&item, TILES_H) * TILE_H, z = take(&item, OUTPUTS_D), outer = item;
  const Side depth = side_of(AXIS(D), z, OUTPUTS_D - 1),
             height = side_of(AXIS(H), top, (TILES_H - 1) * TILE_H);
  const Side width = side_of(AXIS(W), left, (TILES_W - 1) * TILE_W);
  // Cleared here, as Mesa 25.0 clears only the first row through a pointer.
  Total totals[TILE_H][TILE_W][LANES];
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int i = 0; i < TILE_W * LANES; ++i) totals[y][i / LANES][i % LANES] = no_taps();
  }
  reduce_tile(totals, input, OFFSET(IN, outer, 0, 0, 0, channel) - input_origin, depth, height, width, sizes);

  const Index corner = OFFSET(OUT, outer, z, top, left, channel);
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int first = 0; first < TILE_W * LANES; first += STORE_LANES) {
      const bool is_wanted = has_output(height, y, OUTPUTS_H) && has_output(width, first / LANES, OUTPUTS_W);
      const Index offset = y * OUT_H + first / LANES * INNER + first % LANES;
      Pack pack = {{0}};
      long found[STORE_LANES];
      UNROLL for (int i = 0; i < STORE_LANES; ++i) {
        const int x = (first + i) / LANES;
        const Total total = totals[y][x][(first + i) % LANES];
        const Divisor divisor = {factor_of(depth, 0, sizes) * factor_of(height, y, sizes),
                                 factor_of(width, x, sizes)};
        // Dividing by a constant is several times quicker.
        const Divisor whole = {TAPS_D * TAPS_H, TAPS_W};
        const bool is_whole = DIVIDES_SLOWLY && count_of(divisor) == count_of(whole);
        set_lane(&pack, i, OUT_BYTES, is_whole ? finish(total, whole, sizes) : finish(total, divisor, sizes));
#if WITH_INDICES
        const Pixel pixel = {outer, z, top + y, left + x};
        found[i] = index_of(total, pixel, sizes);
#endif
      }
      if (!is_wanted) continue;
      store_pack(output + (corner - output_origin) + offset, STORE_LANES * OUT_BYTES, pack);
#if WITH_INDICES && INDEX_BYTES == 1
      Pack marks = {{0}};
      UNROLL for (int i = 0; i < STORE_LANES; ++i) set_lane(&marks, i, 1, found[i]);
      store_global(indices + corner + offset, STORE_LANES, marks);
#elif WITH_INDICES && STORE_LANES > 1
      UNROLL for (int i = 0; i < STORE_LANES; i += 2) {
        Pack pair = {{0}};
        set_lane(&pair, 0, 8, found[i]), set_lane(&pair, 1, 8, found[i + 1]);
        store_global(indices + corner + offset + i, PACK_BYTES, pair);
      }
#elif WITH_INDICES
      indices[corner + offset] = found[0];
#endif
    }
  }
}

#if !STAGED
KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                GLOBAL Position* restrict indices, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item < ITEMS) pool_tile(item, input, 0, output, 0, indices, sizes);
}
#endif
