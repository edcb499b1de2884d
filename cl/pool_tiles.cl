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

#if STAGED
#define MEMORY local
#define load_pack load_local
#define store_pack store_local
#else
#define MEMORY global
#define load_pack load_global
#define store_pack store_global
#endif

typedef struct {
  Index index;
  bool inside;  // whether it reads the input
  bool counts;  // whether it does not overhang the padding
} Tap;

INLINE Tap tap_of(Axis axis, Window window, Index tap, Sizes sizes) {
  const Index position = window.start + tap * axis.dilation;
  const bool counts = !OVERHANGS || position < window.limit;
  const bool inside = counts && (repeats_input(BORDER) || is_inside(position, axis.size));
  return (Tap){source_index(position, axis.size, BORDER), inside, counts};
}

INLINE Tap both(Tap outer, Tap inner, Index inner_size) {
  return (Tap){outer.index * inner_size + inner.index, outer.inside && inner.inside,
               outer.counts && inner.counts};
}

INLINE Pack read_tap(MEMORY const In* from, int lanes, Tap tap, Sizes sizes) {
  const Pack outside = splat(tap.counts && BORDER == CONSTANT ? BORDER_BITS : NEUTRAL_BITS, IN_BYTES);
  return tap.inside ? load_pack(from, lanes * IN_BYTES) : outside;
}

// Whether a tile's `tap` belongs to its `output`.
INLINE bool covers(int output, Index tap, Axis axis) {
  return is_inside(tap - output * axis.stride, axis.taps);
}

// Reduces the input row at `source` for each column of the tile.
INLINE void reduce_row(Total totals[TILE_W][LANES], MEMORY const In* source, Tap row, Index row_position,
                       Window window, Sizes sizes) {
  UNROLL for (int x = 0; x < TILE_W; ++x) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) totals[x][lane] = no_taps();
  }
#if ROW_PACK
  // The window starts ROW_SKEW elements into a pack. A pack lies wholly inside the row or wholly outside.
  Pack packs[CEIL_DIV(ROW_SKEW + ((SPAN_W - 1) * DILATION_W + 1) * LANES, ROW_PACK)];
  UNROLL for (int p = 0; p < sizeof packs / sizeof(Pack); ++p) {
    const Index start = window.start * LANES - ROW_SKEW + p * ROW_PACK;
    const Tap tap = {0, row.inside && is_inside(start, ROW_LENGTH), row.counts};
    packs[p] = read_tap(source + start, ROW_PACK, tap, sizes);
  }
#endif
  UNROLL_IF_SPECIALISED for (Index t = 0; t < SPAN_W; ++t) {
    const Tap column = tap_of(AXIS(W), window, t, sizes);
#if !ROW_PACK
    const Pack pack = read_tap(source + column.index * INNER, LANES, both(row, column, 0), sizes);
#endif
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
#if ROW_PACK
      const int element = ROW_SKEW + t * DILATION_W * LANES + lane;
      const Bits bits = lane_of(packs[element / ROW_PACK], element % ROW_PACK, IN_BYTES);
#else
      const Bits bits = lane_of(pack, lane, IN_BYTES);
#endif
      const Total total = total_of(bits, row_position + column.index, sizes);
      UNROLL for (int x = 0; x < TILE_W; ++x) {
        if (TILE_W == 1 || covers(x, t, AXIS(W))) totals[x][lane] = combine(totals[x][lane], total);
      }
    }
  }
}

// `start` is the offset of the tile's first channel in its outer slice.
INLINE void reduce_tile(Total totals[TILE_H][TILE_W][LANES], MEMORY const In* input, Index start,
                        Pixel corner, Sizes sizes) {
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int i = 0; i < TILE_W * LANES; ++i) totals[y][i / LANES][i % LANES] = no_taps();
  }
  const Window depth = window_of(AXIS(D), corner.z), height = window_of(AXIS(H), corner.y);
  const Window width = window_of(AXIS(W), corner.x);
  UNROLL_IF_SHORT for (Index s = 0; s < TAPS_D; ++s) {
    const Tap slice = tap_of(AXIS(D), depth, s, sizes);
    UNROLL_IF_SHORT for (Index t = 0; t < SPAN_H; ++t) {
      const Tap line = tap_of(AXIS(H), height, t, sizes), row = both(slice, line, SIZE_H);
      const Index position = position_of((Point){slice.index, line.index, 0}, sizes);
      Total across[TILE_W][LANES];
      reduce_row(across, input + start + row.index * ROW_LENGTH, row, position, width, sizes);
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
                      Index output_origin, global long* indices, Sizes sizes) {
  const Index channel = take(&item, INNER / LANES) * LANES, left = take(&item, TILES_W) * TILE_W;
  const Index top = take(&item, TILES_H) * TILE_H, z = take(&item, OUTPUTS_D), outer = item;
  Total totals[TILE_H][TILE_W][LANES];
  reduce_tile(totals, input, outer * SIZE_D * SIZE_H * ROW_LENGTH + channel - input_origin,
              (Pixel){outer, z, top, left}, sizes);

  const Index corner = (((outer * OUTPUTS_D + z) * OUTPUTS_H + top) * OUTPUTS_W + left) * INNER + channel;
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int first = 0; first < TILE_W * LANES; first += STORE_LANES) {
      const bool is_wanted = (OUTPUTS_H % TILE_H == 0 || top + y < OUTPUTS_H) &&
                             (OUTPUTS_W % TILE_W == 0 || left + first / LANES < OUTPUTS_W);
      const Index offset = corner + (y * OUTPUTS_W + first / LANES) * INNER + first % LANES;
      Pack pack = {{0}};
      long found[STORE_LANES];
      UNROLL for (int i = 0; i < STORE_LANES; ++i) {
        const Pixel pixel = {outer, z, top + y, left + (first + i) / LANES};
        const Total total = totals[y][(first + i) / LANES][(first + i) % LANES];
        // Outputs past the end may have no taps, and nothing may be divided by 0.
        const Index divisor = EVEN_DIVISOR ? EVEN_DIVISOR : max(divisor_of(pixel, sizes), (Index)1);
        set_lane(&pack, i, OUT_BYTES, finish(total, divisor, sizes));
#if WITH_INDICES
        found[i] = index_of(total, pixel, sizes);
#endif
      }
      if (!is_wanted) continue;
      store_pack(output + (offset - output_origin), STORE_LANES * OUT_BYTES, pack);
#if WITH_INDICES && STORE_LANES > 1
      UNROLL for (int i = 0; i < STORE_LANES; i += 2) {
        *(global long2*)(indices + offset + i) = (long2)(found[i], found[i + 1]);
      }
#elif WITH_INDICES
      indices[offset] = found[0];
#endif
    }
  }
}

#if !STAGED
kernel void run(global const In* restrict input, global Out* restrict output, global long* restrict indices,
                Sizes sizes) {
  const Index item = get_global_id(0);
  if (item < ITEMS) pool_tile(item, input, 0, output, 0, indices, sizes);
}
#endif
