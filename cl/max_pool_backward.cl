// The adjoint of a maximum, as cpp/plan/adjoint.h defines it. Sizes are named as for the pooling: the input
// here has its OUTPUTS. A work-item writes TILE_H x TILE_W pixels by LANES channels, and reads each window
// that covers any once. Where there is one channel, a load takes a run of RUN_W windows.

#define TILES_H CEIL_DIV(SIZE_H, TILE_H)
#define TILES_W CEIL_DIV(SIZE_W, TILE_W)

#define SPAN(a) ((TAPS_##a - 1) * DILATION_##a + 1)

// Along one axis, the windows that cover a tile.
typedef struct {
  Index first, count;
} Cover;

// For a tile whose side is 1.
INLINE Cover cover_of(Axis axis, Index position) {
  const Index span = (axis.taps - 1) * axis.dilation + 1;
  const Index first = axis.bins ? position * axis.bins / axis.size
                                : CEIL_DIV(max(position + axis.before - span + 1, (Index)0), axis.stride);
  const Index end = axis.bins ? CEIL_DIV((position + 1) * axis.bins, axis.size)
                              : (position + axis.before) / axis.stride + 1;
  return MAKE(Cover){first, end - first};
}

#if KNOWS_WINDOWS
// Tiles are whole strides, so all are covered alike. LEAD windows start before the tile's own, in whole runs.
#define RUN_H 1
#define LEAD(a) (((SPAN(a) - 1 - BEFORE_##a) / STRIDE_##a + RUN_##a - 1) & -RUN_##a)
#define FIRST_WINDOW(a, tile) ((tile) * (TILE_##a / STRIDE_##a) - LEAD(a))
#define WINDOWS(a, tile) ((TILE_##a - 1 + BEFORE_##a) / STRIDE_##a + LEAD(a) + 1)
#define COVERS(a, window, position) \
  is_inside((position) + BEFORE_##a - ((window) - LEAD(a)) * STRIDE_##a, SPAN(a))
#else
#define FIRST_WINDOW(a, tile) cover_of(AXIS(a), tile).first
#define WINDOWS(a, tile) cover_of(AXIS(a), tile).count
#define COVERS(a, window, position) true
#endif

// NVIDIA's compiler would spend a selection or a branch on what its GPUs do by a predicate.
INLINE void add_if_equal(Real* sum, Real value, Index a, Index b) {
#if HAS_BYTE_INSTRUCTIONS && !USES_DOUBLE && !LONG_INDEX
  __asm__("{ .reg .pred p; setp.eq.s32 p, %2, %3; @p add.rn.f32 %0, %0, %1; }"
          : "+f"(*sum)
          : "f"(value), "r"(a), "r"(b));
#else
  *sum += a == b ? value : 0;
#endif
}

typedef struct {
  Real sums[TILE_H][TILE_W][LANES];
  Index first_mark;
} Tile;

// The RUN_W windows from column `i` on, in row `j`.
INLINE void add_windows(Tile* tile, Index j, Index i, bool exists, GLOBAL const In* input,
                        GLOBAL const Position* indices, const Sizes* sizes) {
  const Pack nothing = {{0}}, values = exists ? load_global(input, RUN_W * LANES * IN_BYTES) : nothing;
#if INDEX_BYTES == 1
  const Pack marks = exists ? load_global(indices, RUN_W * LANES) : nothing;
#endif
  UNROLL for (int k = 0; k < RUN_W * LANES; ++k) {
    const Real value = to_real(lane_of(values, k, IN_BYTES), IN_BYTES, IN_KIND);
#if INDEX_BYTES == 1
    const Index mark = lane_of(marks, k, 1), mask = 255;
#else
    const Index mark = exists ? indices[k] : 0, mask = -1;
#endif
    UNROLL for (int pixel = 0; pixel < TILE_H * TILE_W; ++pixel) {
      const int y = pixel / TILE_W, x = pixel % TILE_W;
      if (COVERS(H, j, y) && COVERS(W, i + k / LANES, x))
        add_if_equal(&tile->sums[y][x][k % LANES], value, mark, tile->first_mark + y * STEP_H + x & mask);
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
  const Cover slices = cover_of(AXIS(D), z);
  Tile tile;
  tile.first_mark = position_of((MAKE(Point){z, top, left}), sizes);
  UNROLL for (int k = 0; k < TILE_H * TILE_W; ++k) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) tile.sums[k / TILE_W][k % TILE_W][lane] = 0;
  }

  const Index first_row = FIRST_WINDOW(H, row), first_column = FIRST_WINDOW(W, column);
  for (Index d = max(slices.first, (Index)0); d < min(slices.first + slices.count, (Index)OUTPUTS_D); ++d) {
    const Index corner =
        (((outer * OUTPUTS_D + d) * OUTPUTS_H + first_row) * OUTPUTS_W + first_column) * INNER + channel;
    GLOBAL const In* const values = input + corner;
    GLOBAL const Position* const marks = indices + corner;
    UNROLL_IF_KNOWN for (Index j = 0; j < WINDOWS(H, row); ++j) {
      UNROLL_IF_KNOWN for (Index i = 0; i < WINDOWS(W, column); i += RUN_W) {
        const bool exists = is_inside(first_row + j, OUTPUTS_H) && is_inside(first_column + i, OUTPUTS_W);
        const Index offset = (j * OUTPUTS_W + i) * INNER;
        add_windows(&tile, j, i, exists, values + offset, marks + offset, sizes);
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
