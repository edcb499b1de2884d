// A step is one pass over a box of slices, rows, pixels and channels. Work-items follow each other in that
// order from the end. Each takes `lanes` channels in `lines` places, which lie `line_step` apart on another
// axis than the pass's, and so have the same taps. A step down dense rows may count a row's elements as one
// pixel's channels.
//
// A tile takes two steps through local memory, which holds what the second reads:
//
//     input            held           output
//   . . . . . .
//   . . . . . .  ->  . . . . . .  ->  . . .      down and then across, to shrink
//   . . . . . .      . . . . . .      . . .
//   . . . . . .
//
// The first step is pass 1, and applies pass 0, over the depth, as it reads. The second is pass 2.

typedef struct {
  int axis, line_axis, lines, lanes;
  int read_pack, write_pack;  // how many lanes one aligned access can take
  Index line_step;
  Spot counts;
  bool reads_held, writes_held;
} Step;

typedef struct {
  Input input;
  Output output;
  Tables tables;
  Pass passes[3];
  Spot corner;  // in the output

  LOCAL Held* held;
  Spot held_strides;
  int held_axis;     // the second step's
  Index held_first;  // the index on it that is held first
} Tile;

// `axis` is ROW or PIXEL. As an index, it would keep the struct around `spot` out of registers.
INLINE Index place_on(Spot spot, int axis) { return axis == ROW ? spot.at[ROW] : spot.at[PIXEL]; }

INLINE Index items_along(Step step, int axis) {
  const Index count = axis == step.line_axis ? step.line_step : step.counts.at[axis];
  return axis == CHANNEL ? CEIL_DIV(count, step.lanes) : count;
}

INLINE Index items_of(Step step) {
  return items_along(step, SLICE) * items_along(step, ROW) * items_along(step, PIXEL) *
         items_along(step, CHANNEL);
}

// A line or a pack that would pass the end of the box moves back, and repeats some work.
INLINE Spot line_at(Step step, Spot spot, int line) {
  UNROLL for (int axis = SLICE; axis <= CHANNEL; ++axis) {
    const Index count = step.counts.at[axis], unit = axis == CHANNEL ? step.lanes : 1;
    const bool has_lines = axis == step.line_axis && step.lines > 1;
    if (has_lines) spot.at[axis] += line * step.line_step;
    const bool may_pass = has_lines ? !SPECIALISED || (line + 1) * step.line_step > count
                                    : unit > 1 && (!SPECIALISED || count % unit != 0);
    if (may_pass) spot.at[axis] = min(spot.at[axis], count - unit);
  }
  return spot;
}

INLINE Index held_offset(const Tile* tile, Spot spot) {
  Index offset = spot.at[CHANNEL];
  UNROLL for (int axis = SLICE; axis < CHANNEL; ++axis) offset += spot.at[axis] * tile->held_strides.at[axis];
  return offset;
}

// From the step's box to the array that it reads or writes.
INLINE Spot in_array(const Tile* tile, Step step, Spot spot) {
  UNROLL for (int axis = SLICE; axis <= CHANNEL; ++axis) {
    const bool is_held = step.writes_held && axis == tile->held_axis;
    spot.at[axis] += is_held ? tile->held_first : tile->corner.at[axis];
    if (is_held && tile->passes[2].wraps)
      spot.at[axis] = (UnsignedIndex)spot.at[axis] % (UnsignedIndex)tile->passes[2].size;
  }
  return spot;
}

INLINE void run_item(const Tile* tile, Step step, Index item, const Sizes* sizes) {
  Spot first;
  UNROLL for (int axis = CHANNEL; axis > SLICE; --axis) first.at[axis] = take(&item, items_along(step, axis));
  first.at[SLICE] = item, first.at[CHANNEL] *= step.lanes;

  Reader reader = {tile->input, tile->held, step.lines, step.lanes, step.read_pack};
  UNROLL for (int n = 0; n < 3; ++n) reader.passes[n] = tile->passes[n];
  const Index output = place_on(in_array(tile, step, first), step.axis);
  Index offsets[MOST_LINES], z = 0;
  FOR_EACH (line, step.lines, MOST_LINES) {
    Spot spot =
        step.reads_held ? line_at(step, first, line) : in_array(tile, step, line_at(step, first, line));
    spot.at[ROW] *= step.axis != ROW, spot.at[PIXEL] *= step.axis != PIXEL;
    offsets[line] = step.reads_held ? held_offset(tile, spot) : input_offset(tile->input, spot, &z, sizes);
    reader.line_offsets[line] = offsets[line] - offsets[0];
  }

  Value values[MOST_VALUES];
  if (step.reads_held) {
    reader.taps[2] = taps_of(tile->passes[2], tile->tables, output, sizes);
    const Index ahead = reader.taps[2].first - tile->held_first;
    reader.taps[2].first = tile->passes[2].wraps && ahead < 0 ? ahead + tile->passes[2].size : ahead;
    reader.passes[2].wraps = false;
    reader.strides[2] = place_on(tile->held_strides, step.axis);
#if IS_TILED
    weigh_held(values, &reader, offsets[0], sizes);
#endif
  } else {
    reader.taps[0] = taps_of(tile->passes[0], tile->tables, tile->passes[0].is_identity ? 0 : z, sizes);
    reader.taps[1] = taps_of(tile->passes[1], tile->tables, output, sizes);
    reader.strides[0] = input_stride(tile->input, SLICE, sizes);
    reader.strides[1] = input_stride(tile->input, step.axis, sizes);
#if PAIRS_TAPS
    if (step.read_pack) weigh_pairs(values, &reader, offsets[0], sizes);
#endif
    if (!PAIRS_TAPS || !step.read_pack) weigh_twice(values, &reader, offsets[0], sizes);
  }

  FOR_EACH (line, step.lines, MOST_LINES) {
    const Spot spot = line_at(step, first, line);
    const Value* own = values + line * step.lanes;
    if (step.writes_held)
      store_held_local(tile->held + held_offset(tile, spot), own, step.lanes, step.write_pack);
    if (!step.writes_held)
      write_lanes(tile->output, in_array(tile, step, spot), own, step.lanes, step.write_pack, sizes);
  }
}

// Work-items past the end repeat the last, so that the loads of `at_once` items are in flight together.
INLINE void run_step(const Tile* tile, Step step, int at_once, const Sizes* sizes) {
  const int items = items_of(step);
  NO_UNROLL for (int first = get_local_id(0); first < items; first += at_once * GROUP) {
    FOR_EACH (i, at_once, MOST_AT_ONCE)
      run_item(tile, step, i == 0 ? first : min(first + i * GROUP, items - 1), sizes);
  }
}

// Where a tile's `span` starts on the second step's axis. No later output's first tap lies more than `lead`
// before the first output's. It is a multiple of `alignment`.
INLINE Index first_held(const Tile* tile, Index span, Index lead, Index alignment, const Sizes* sizes) {
  const Pass pass = tile->passes[2];
  const Index first =
      taps_of(pass, tile->tables, place_on(tile->corner, tile->held_axis), sizes).first - lead;
  if (pass.wraps) return first < 0 ? first + pass.size : first;
  return min(max(first, (Index)0) & -alignment, pass.size - span);
}
