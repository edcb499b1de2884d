// The pass of pool_slide.cl along rows of narrow pixels, with the windows AXIS(P). A work-group first fills
// local memory, with the border in place, and on the way makes the pass down the height, whose windows are
// AXIS(Q). Runs are odd, so neighbouring work-items then read different banks. Results leave through local
// memory too.
//
// A band is the rows of one run down the height. A tile has BANDS of them, across planes too, by TILE_RUNS
// runs. Where blocks are joined already, it holds the first block of each run, and then what follows the
// joined ones.

#define TILE_W (TILE_RUNS * RUN_P)
#define TILE_ROWS (BANDS * RUN_Q)
#define PLANE_BANDS CEIL_DIV(OUTPUTS_Q, RUN_Q)
#define ALL_BANDS (OUTER * TARGET_D * PLANE_BANDS)
#define HELD_LENGTH (HELD_W * INNER)
#define HELD_GAP (BLOCKS ? (BLOCKS + 1 - TILE_RUNS) * RUN_P * STRIDE_P : 0)
#define STAGES_RESULTS (RUN_P > 1 && !WRITES_TOTALS)

#if WRITES_TOTALS
typedef Carried Target;
#else
typedef Out Target;
#endif

typedef struct {
  Index first_band, first_run, start;  // `start` is the position of the first element held
} Tile;

INLINE Pixel band_at(Index band, const Sizes* sizes) {
  const Index y = take(&band, PLANE_BANDS) * RUN_Q, z = take(&band, TARGET_D);
  return MAKE(Pixel){band, z, y};
}

INLINE void fill_column(LOCAL Carried* held, GLOBAL const Source* input, Tile tile, Index item,
                        const Sizes* sizes) {
  const Index element = take(&item, HELD_LENGTH);
  Index x = element;
  const Index channel = take(&x, INNER), position = tile.start + x + (x >= TILE_W * STRIDE_P ? HELD_GAP : 0);
  const Index index = source_on(AXIS(P), position, sizes), w = clamp(index, (Index)0, (Index)SIZE_P - 1);
  const bool exists = STAYS_INSIDE_P || (position < SIZE_P + AFTER_P && index == w);
  const Pixel band = band_at(min(tile.first_band + item, (Index)ALL_BANDS - 1), sizes);

  Line line = line_of(AXIS(Q), band.y, RUN_Q, STRIDE_Q);
  line.input = input + OFFSET(IN, band.outer, band.z, 0, w, channel);
  line.step = IN_H;
  line.position = position_of((MAKE(Point){band.z, 0, w}), sizes), line.position_step = STEP_H;
  Total totals[MOST_RUN][1];
  slide(totals, line, sizes);
  UNROLL_IF_KNOWN for (int r = 0; r < RUN_Q; ++r) held[(item * RUN_Q + r) * HELD_LENGTH + element] =
      carried(exists ? totals[r][0] : no_taps(), BOUND(HELD_BITS), sizes);
}

INLINE void write_run(LOCAL Out* results, GLOBAL Target* output, GLOBAL Position* indices,
                      const Total totals[MOST_RUN][1], Pixel first, Index channel, const Sizes* sizes) {
  UNROLL_IF_KNOWN for (int r = 0; r < RUN_P; ++r) {
    Pixel pixel = first;
    pixel.x += r;
    if (!first.inside && pixel.x >= OUTPUTS_P) continue;
#if WRITES_TOTALS
    write_carried(output + output_offset(pixel, channel, sizes), totals[r], sizes);
#else
    const Bits result = result_of(totals[r][0], pixel, sizes);
    if (STAGES_RESULTS) results[r * INNER] = result;
    if (!STAGES_RESULTS) output[output_offset(pixel, channel, sizes)] = result;
    store_index(indices, totals[r][0], pixel, channel, sizes);
#endif
  }
}

// `starts` get where the tile's rows start in the output, or -1.
INLINE void slide_run(LOCAL const Carried* held, LOCAL Out* results, LOCAL Index* starts,
                      GLOBAL Target* output, GLOBAL Position* indices, GLOBAL const Carried* joined,
                      Tile tile, Index item, const Sizes* sizes) {
  const Index channel = take(&item, INNER), own_run = take(&item, TILE_RUNS), run = tile.first_run + own_run,
              row = item;
  const Index row_in_band = take(&item, RUN_Q), band = tile.first_band + item;
  Pixel pixel = band_at(band, sizes);
  pixel.y += row_in_band, pixel.x = run * RUN_P;
  const bool has_row = band < ALL_BANDS && pixel.y < OUTPUTS_Q;
  if (STAGES_RESULTS && channel == 0 && own_run == 0)
    starts[row] = has_row ? output_offset(pixel, 0, sizes) : -1;
  if (!has_row || run >= RUNS) return;

  Line line = line_of(AXIS(P), pixel.x, RUN_P, STRIDE_P);
  line.blocks = BLOCKS, line.joined = joined + ((band * RUNS + run) * INNER + channel);
  line.is_held = true, line.step = INNER, line.held_gap = HELD_GAP;
  line.held = held + (row * HELD_LENGTH + (line.start - tile.start) * INNER + channel);
  Total totals[MOST_RUN][1];
  slide_along(totals, &line, sizes);

  results += STAGES_RESULTS ? (row * TILE_W + own_run * RUN_P) * INNER + channel : 0;
  if (KNOWS_WINDOWS && line.is_inside && pixel.x + RUN_P <= OUTPUTS_P) {
    pixel.inside = 1 << WIDTH;
    write_run(results, output, indices, totals, pixel, channel, sizes);
  } else {
    write_run(results, output, indices, totals, pixel, channel, sizes);
  }
}

KERNEL WHOLE_GROUP void run(GLOBAL const Source* restrict input, GLOBAL Target* restrict output,
                            GLOBAL Position* restrict indices, GLOBAL const Carried* restrict joined,
                            Sizes given) {
  const Sizes* const sizes = &given;
  SHARED Carried held[MOST_HELD];
  SHARED Out results[MOST_RESULTS];
  SHARED Index starts[MOST_ROWS];
  const int member = get_local_id(0);
  Index group = GROUP_ID;
  Tile tile;
  tile.first_run = take(&group, CEIL_DIV(RUNS, TILE_RUNS)) * TILE_RUNS;
  tile.first_band = group * BANDS;
  tile.start = window_of(AXIS(P), tile.first_run * RUN_P).start;

  // Work-items past the end repeat the last, so that the loads of COLUMNS_AT_ONCE are in flight together.
  const int columns = BANDS * HELD_LENGTH;
  NO_UNROLL for (int first = member; first < columns; first += COLUMNS_AT_ONCE * GROUP) {
    UNROLL for (int i = 0; i < COLUMNS_AT_ONCE; ++i)
        fill_column(held, input, tile, min(first + i * GROUP, columns - 1), sizes);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  NO_UNROLL for (int item = member; item < TILE_ROWS * TILE_RUNS * INNER; item += GROUP)
      slide_run(held, results, starts, output, indices, joined, tile, item, sizes);
#if !WRITES_TOTALS
  barrier(CLK_LOCAL_MEM_FENCE);
  const int length = LEAST(TILE_W, OUTPUTS_P - tile.first_run * RUN_P) * INNER;
  UNROLL_BY(4) for (int item = member; STAGES_RESULTS && item < TILE_ROWS * TILE_W * INNER; item += GROUP) {
    Index row = item;
    const Index element = take(&row, TILE_W * INNER), start = starts[row];
    if (start >= 0 && element < length) output[start + element] = results[item];
  }
#endif
}
