// The adjoint of a maximum, as cpp/plan/adjoint.h defines it. Sizes are named as for the pooling: the input
// here has its OUTPUTS. A work-item writes TILE_H x TILE_W pixels by LANES channels, and reads each window
// that covers any once.

#define TILES_H CEIL_DIV(SIZE_H, TILE_H)
#define TILES_W CEIL_DIV(SIZE_W, TILE_W)

// The windows that cover a tile along one axis. Where tiles are whole strides, that is alike for all of them.
typedef struct {
  Index first, count, start, stride, span;  // `start` is the first one's, from the tile's
  bool is_regular;
} Cover;

INLINE Cover cover_of(Axis axis, Index tile, int side) {
  const Index span = (axis.taps - 1) * axis.dilation + 1;
  if (KNOWS_WINDOWS && side % axis.stride == 0) {
    const Index lead = (span - 1 - axis.before) / axis.stride;
    return MAKE(Cover){tile * (side / axis.stride) - lead,
                       (side - 1 + axis.before) / axis.stride + lead + 1,
                       -lead * axis.stride - axis.before,
                       axis.stride,
                       span,
                       true};
  }
  // The side is 1.
  const Index first = axis.bins ? tile * axis.bins / axis.size
                                : CEIL_DIV(max(tile + axis.before - span + 1, (Index)0), axis.stride);
  const Index end =
      axis.bins ? CEIL_DIV((tile + 1) * axis.bins, axis.size) : (tile + axis.before) / axis.stride + 1;
  return MAKE(Cover){first, end - first};
}

INLINE bool covers(Cover cover, Index window, int position) {
  return !cover.is_regular || is_inside(position - cover.start - window * cover.stride, cover.span);
}

typedef struct {
  Real sums[TILE_H][TILE_W][LANES];
  Index first_mark;
  Cover rows, columns;
} Tile;

INLINE void add_window(Tile* tile, Index j, Index i, bool exists, GLOBAL const In* input,
                       GLOBAL const Position* indices, const Sizes* sizes) {
  const Pack nothing = {{0}}, values = exists ? load_global(input, LANES * IN_BYTES) : nothing;
#if INDEX_BYTES == 1
  const Pack marks = exists ? load_global(indices, LANES) : nothing;
#endif
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    const Real value = to_real(lane_of(values, lane, IN_BYTES), IN_BYTES, IN_KIND);
#if INDEX_BYTES == 1
    const Index mark = lane_of(marks, lane, 1), mask = 255;
#else
    const Index mark = exists ? indices[lane] : 0, mask = -1;
#endif
    UNROLL for (int y = 0; y < TILE_H; ++y) {
      if (!covers(tile->rows, j, y)) continue;
      const Index first = tile->first_mark + y * STEP_H;
      UNROLL for (int x = 0; x < TILE_W; ++x) {
        if (!covers(tile->columns, i, x)) continue;
        // Along a wide row NVIDIA's compiler makes branches of the second form, at up to 5 times the cost.
        if (LANES == 1) tile->sums[y][x][lane] += (mark - first & mask) == x ? value : 0;
        if (LANES > 1 && mark == (first + x & mask)) tile->sums[y][x][lane] += value;
      }
    }
  }
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                GLOBAL const Position* restrict indices, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER / LANES) * LANES, column = take(&item, TILES_W),
              row = take(&item, TILES_H);
  const Index z = take(&item, SIZE_D), outer = item, top = row * TILE_H, left = column * TILE_W;
  const Cover slices = cover_of(AXIS(D), z, 1);
  Tile tile;
  tile.first_mark = position_of((MAKE(Point){z, top, left}), sizes);
  tile.rows = cover_of(AXIS(H), row, TILE_H), tile.columns = cover_of(AXIS(W), column, TILE_W);
  UNROLL for (int k = 0; k < TILE_H * TILE_W; ++k) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) tile.sums[k / TILE_W][k % TILE_W][lane] = 0;
  }

  for (Index d = max(slices.first, (Index)0); d < min(slices.first + slices.count, (Index)OUTPUTS_D); ++d) {
    const Index corner =
        (((outer * OUTPUTS_D + d) * OUTPUTS_H + tile.rows.first) * OUTPUTS_W + tile.columns.first) * INNER +
        channel;
    UNROLL_IF_KNOWN for (Index j = 0; j < tile.rows.count; ++j) {
      UNROLL_IF_KNOWN for (Index i = 0; i < tile.columns.count; ++i) {
        const bool exists =
            is_inside(tile.rows.first + j, OUTPUTS_H) && is_inside(tile.columns.first + i, OUTPUTS_W);
        const Index offset = corner + (j * OUTPUTS_W + i) * INNER;
        add_window(&tile, j, i, exists, input + offset, indices + offset, sizes);
      }
    }
  }

  GLOBAL Out* const corner =
      output + ((((outer * SIZE_D + z) * SIZE_H + top) * SIZE_W + left) * INNER + channel);
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    UNROLL for (int first = 0; first < TILE_W * LANES; first += STORE_LANES) {
      Pack pack = {{0}};
      UNROLL for (int i = 0; i < STORE_LANES; ++i)
          set_lane(&pack, i, OUT_BYTES,
                   to_float_bits(tile.sums[y][(first + i) / LANES][(first + i) % LANES], OUT_BYTES, IN_KIND));
      if (top + y < SIZE_H && left + first / LANES < SIZE_W)
        store_global(corner + ((y * SIZE_W + first / LANES) * INNER + first % LANES), STORE_LANES * OUT_BYTES,
                     pack);
    }
  }
}
