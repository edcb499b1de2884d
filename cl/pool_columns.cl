// One pass of pool_slide.cl by itself: the windows AXIS(P), ALONG an axis of the array. A work-item takes a
// run of LANES channels, and its neighbours take the next columns. Under dilation, the windows that share
// taps lie SPACING apart.
//
// Work-items, fastest first: a strip of STRIP columns, STACK runs, further strips, further runs, the outer
// axes. So runs that share taps meet in one cache.

INLINE Index along(Pixel pixel, const Sizes* sizes) {
  return ALONG == DEPTH ? pixel.z : ALONG == HEIGHT ? pixel.y : pixel.x;
}

INLINE Pixel moved_to(Pixel pixel, Index place, const Sizes* sizes) {
  return MAKE(Pixel){pixel.outer, ALONG == DEPTH ? place : pixel.z, ALONG == HEIGHT ? place : pixel.y,
                     ALONG == WIDTH ? place : pixel.x, pixel.inside};
}

#if WRITES_TOTALS
typedef Carried Target;
#else
typedef Out Target;
#endif

INLINE void write_run(GLOBAL Target* output, GLOBAL Position* indices, const Total totals[MOST_RUN][LANES],
                      Pixel first, Index channel, const Sizes* sizes) {
  UNROLL_IF_KNOWN for (int r = 0; r < RUN_P; ++r) {
    const Pixel pixel = moved_to(first, along(first, sizes) + r * SPACING, sizes);
    if (!first.inside && along(pixel, sizes) >= OUTPUTS_P) continue;
    GLOBAL Target* to = output + output_offset(pixel, channel, sizes);
#if WRITES_TOTALS
    write_carried(to, totals[r], sizes);
#else
    Pack pack = {{0}};
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      set_lane(&pack, lane, OUT_BYTES, result_of(totals[r][lane], pixel, sizes));
      store_index(indices, totals[r][lane], pixel, channel + lane, sizes);
    }
    store_global(to, LANES * OUT_BYTES, pack);
#endif
  }
}

KERNEL void run(GLOBAL const Source* restrict input, GLOBAL Target* restrict output,
                GLOBAL Position* restrict indices, GLOBAL const Carried* restrict joined, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index column = take(&item, STRIP), run = take(&item, STACK);
  column += take(&item, CEIL_DIV(COLUMNS, STRIP)) * STRIP;
  run += take(&item, CEIL_DIV(RUNS, STACK)) * STACK;
  if (column >= COLUMNS || run >= RUNS) return;
  const Index earlier = item, joined_offset = ((earlier * RUNS + run) * COLUMNS + column) * LANES;

  const Index channel = take(&column, INNER / LANES) * LANES, phase = take(&run, SPACING);
  const Index x = ALONG == WIDTH ? 0 : take(&column, TARGET_W);
  const Index y = ALONG == HEIGHT ? 0 : ALONG == WIDTH ? take(&item, TARGET_H) : column;
  const Index z = ALONG == DEPTH ? 0 : take(&item, TARGET_D), first = run * RUN_P * SPACING + phase;

  Line line = line_of(AXIS(P), first, RUN_P, TAP_STRIDE_P);
  line.blocks = BLOCKS, line.joined = joined + joined_offset;
  line.input = input + OFFSET(IN, item, z, y, x, channel);
  line.step = ALONG == DEPTH ? IN_D : ALONG == HEIGHT ? IN_H : IN_W;
  line.position = position_of((MAKE(Point){z, y, x}), sizes);
  line.position_step = ALONG == DEPTH ? STEP_D : ALONG == HEIGHT ? STEP_H : STEP_W;
  Total totals[MOST_RUN][LANES];
  slide(totals, line, sizes);

  Pixel pixel = moved_to((MAKE(Pixel){item, z, y, x}), first, sizes);
  if (KNOWS_WINDOWS && line.is_inside && first + (RUN_P - 1) * SPACING < OUTPUTS_P) {
    pixel.inside = 1 << ALONG;
    write_run(output, indices, totals, pixel, channel, sizes);
  } else {
    write_run(output, indices, totals, pixel, channel, sizes);
  }
}
