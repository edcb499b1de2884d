// Windows along one axis, at a cost per element that does not grow with them. A work-item takes a run of
// neighbouring windows. They share a core, and each adds a suffix of the taps before it and a prefix of those
// after. Nothing is subtracted, so a NaN or a huge value stays in its own windows. A run of 4, with 9 taps:
//
//   window 0   s s s c c c c c c
//   window 1     s s c c c c c c p
//   window 2       s c c c c c c p p
//   window 3         c c c c c c p p p
//
// A block is as many taps as a run advances by, or for a run of one a divisor of that. Where a core has many
// whole blocks, earlier launches have joined those, by the same means.

#if READS_TOTALS
typedef Carried Source;
#else
typedef In Source;
#endif

#define BOUND(bits) ((Real)(1UL << (bits)))
#define CHUNK 8

typedef union {
  Pack pack;
  Carried totals[sizeof(Carried) <= PACK_BYTES ? PACK_BYTES / sizeof(Carried) : 1];
} CarriedPack;

#define CARRIED_PER_PACK LEAST(LANES, (int)(sizeof(CarriedPack) / sizeof(Carried)))

// The taps of a run, which count from its first window's first.
typedef struct {
  Axis axis;
  int run;
  Index stride;  // in taps; for a run of one, those of a block
  Index blocks;  // how many of the core's are joined already
  GLOBAL const Carried* joined;

  Index start, limit;  // as the first Window has them
  bool is_inside;      // whether every tap lies in the array
  Index step;          // from one element of the axis to the next
  Index position, position_step;

  bool is_held;
  GLOBAL const Source* input;
  LOCAL const Carried* held;  // with the border in place, from the run's start on
  Index held_gap;             // by how many elements the taps after the joined blocks lie earlier there
} Line;

INLINE Line line_of(Axis axis, Index output, int run, Index stride) {
  const Window window = window_of(axis, output);
  Line line = {axis, run, stride};
  line.start = window.start, line.limit = window.limit;
  if (axis.bins) line.axis.taps = window.limit - window.start;
  const Index last = window.start + ((run - 1) * stride + axis.taps - 1) * axis.dilation;
  line.is_inside = (axis.stays_inside && run == 1) || (window.start >= 0 && last < axis.size);
  return line;
}

INLINE void read_carried(Total totals[LANES], GLOBAL const Carried* from, Real bound, const Sizes* sizes) {
  UNROLL for (int first = 0; first < LANES; first += CARRIED_PER_PACK) {
    CarriedPack loaded;
    if (LANES == 1) loaded.totals[0] = *from;
    if (LANES > 1) loaded.pack = load_global(from + first, CARRIED_PER_PACK * sizeof(Carried));
    UNROLL for (int i = 0; i < CARRIED_PER_PACK; ++i) totals[first + i] =
        resumed(loaded.totals[i], bound, sizes);
  }
}

INLINE void write_carried(GLOBAL Carried* to, const Total totals[LANES], const Sizes* sizes) {
  UNROLL for (int first = 0; first < LANES; first += CARRIED_PER_PACK) {
    CarriedPack stored = {{{0}}};
    UNROLL for (int i = 0; i < CARRIED_PER_PACK; ++i) stored.totals[i] =
        carried(totals[first + i], BOUND(TARGET_BITS), sizes);
    if (LANES == 1) *to = stored.totals[0];
    if (LANES > 1) store_global(to + first, CARRIED_PER_PACK * sizeof(Carried), stored.pack);
  }
}

// Adds a tap to `totals`. `is_late` is whether it lies after the joined blocks.
INLINE void add_tap(Total totals[LANES], const Line* line, Index tap, bool is_late, const Sizes* sizes) {
  const Index offset = tap * line->axis.dilation;
  if (line->is_held) {
    const Carried total = line->held[(offset - (is_late ? line->held_gap : 0)) * line->step];
    totals[0] = combine(totals[0], resumed(total, BOUND(HELD_BITS), sizes));
    return;
  }
  const Index position = line->start + offset;
  const Index index = line->is_inside ? position : source_on(line->axis, position, sizes);
  const bool exists = line->is_inside || (position < line->limit && is_inside(index, line->axis.size));
  GLOBAL const Source* from = line->input + index * line->step;
  Total found[LANES];
#if READS_TOTALS
  UNROLL for (int lane = 0; lane < LANES; ++lane) found[lane] = no_taps();
  if (exists) read_carried(found, from, BOUND(SOURCE_BITS), sizes);
#else
  const Pack pack = exists ? load_input(from, LANES * IN_BYTES) : splat(NEUTRAL_BITS, IN_BYTES);
  const Index place = exists ? line->position + index * line->position_step : 0;
  UNROLL for (int lane = 0; lane < LANES; ++lane) found[lane] =
      total_if(exists, total_of(lane_of(pack, lane, IN_BYTES), place, sizes));
#endif
  UNROLL for (int lane = 0; lane < LANES; ++lane) totals[lane] = combine(totals[lane], found[lane]);
}

INLINE void clear(Total totals[LANES]) {
  UNROLL for (int lane = 0; lane < LANES; ++lane) totals[lane] = no_taps();
}

// Adds the taps from `first` on, as far as `count`. All of a chunk are in flight at once.
INLINE void add_chunk(LongTotal sums[LANES], const Line* line, Index first, Index count, const Sizes* sizes) {
  Total chunk[LANES];
  clear(chunk);
  UNROLL_IF_KNOWN for (int i = 0; i < CHUNK; ++i) if (i < count) add_tap(chunk, line, first + i, true, sizes);
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    if (HAS_LONG_CORE) accumulate(&sums[lane], chunk[lane]);
    if (!HAS_LONG_CORE) sums[lane].total = combine(sums[lane].total, chunk[lane]);
  }
}

INLINE void find_core(Total core[LANES], const Line* line, const Sizes* sizes) {
  Index tap = (line->run - 1) * line->stride;
  clear(core);
  if (line->blocks) {
    read_carried(core, line->joined, BOUND(JOINED_BITS), sizes);
    for (Index i = 0; line->run > 1 && i < line->stride; ++i) add_tap(core, line, tap + i, false, sizes);
    tap = (line->blocks + (line->run > 1)) * line->run * line->stride;
  }
  // Padding may be far longer than the array, so a long core skips the taps that read nothing.
  Index end = line->axis.taps;
  if (HAS_LONG_CORE && !line->is_inside && line->axis.border <= CONSTANT) {
    tap += max(-line->start / line->axis.dilation - tap, (Index)0) / CHUNK * CHUNK;
    end = min(end, CEIL_DIV(max(line->axis.size - line->start, (Index)0), line->axis.dilation));
  }
  LongTotal sums[LANES];
  UNROLL for (int lane = 0; lane < LANES; ++lane) sums[lane] = MAKE(LongTotal){core[lane], no_taps()};
  NO_UNROLL for (; tap + CHUNK <= end; tap += CHUNK) add_chunk(sums, line, tap, CHUNK, sizes);
  add_chunk(sums, line, tap, end - tap, sizes);
  UNROLL for (int lane = 0; lane < LANES; ++lane) core[lane] = sums[lane].total;
}

INLINE void slide_along(Total totals[MOST_RUN][LANES], const Line* line, const Sizes* sizes) {
  Total running[LANES];
  clear(running);
  UNROLL_IF_KNOWN for (int r = line->run - 1; r >= 0; --r) {
    for (Index i = 0; r + 1 < line->run && i < line->stride; ++i)
      add_tap(running, line, r * line->stride + i, false, sizes);
    UNROLL for (int lane = 0; lane < LANES; ++lane) totals[r][lane] = running[lane];
  }
  find_core(running, line, sizes);
  UNROLL_IF_KNOWN for (int r = 0; r < line->run; ++r) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) totals[r][lane] = combine(totals[r][lane], running[lane]);
    for (Index i = 0; r + 1 < line->run && i < line->stride; ++i)
      add_tap(running, line, line->axis.taps + r * line->stride + i, true, sizes);
  }
}

// Gives the totals of a run in global memory. Most runs lie inside, and get code that tests no tap.
INLINE void slide(Total totals[MOST_RUN][LANES], Line line, const Sizes* sizes) {
  if (KNOWS_WINDOWS && line.is_inside) {
    line.is_inside = true;
    slide_along(totals, &line, sizes);
  } else {
    line.is_inside = false;
    slide_along(totals, &line, sizes);
  }
}
