// Preprocess, as cpp/plan/preprocess.h defines it, for images of any sizes at once. Each of their PLANES has
// TILES work-groups, which share its margins too. If the launch IS_TILED, they take the steps of
// scale_step.cl.

// `axis` is 0 for the height and 1 for the width.
INLINE Pass pass_of(GLOBAL const Image* image, int axis, bool is_first) {
  GLOBAL const ImagePass* given = &image->passes[axis];
  Pass pass = {given->size,    image->shown[axis], given->width, given->first,
               given->centres, given->weights,     given->bias,  is_first ? 0 : given->product_shift,
               given->shift,   given->middle};
  pass.has_bias = FIXED_POINT && given->has_bias, pass.has_zeros = IN_KIND > SIGNED,
  pass.clips = given->clips;
  return pass;
}

INLINE Pass no_pass(void) {
  Pass pass = {0};
  pass.is_identity = true;
  return pass;
}

#if IS_TILED

// Neighbouring work-items take neighbouring pixels. Going down, each has several a row; going across, a
// column.
INLINE Step pixel_step(int axis, Index rows, Index pixels, bool reads_held) {
  const int lines = MOST_LINES, pack = LANES == 3 ? 1 : LANES;
  return MAKE(Step){axis,
                    axis == ROW ? PIXEL : ROW,
                    lines,
                    LANES,
                    reads_held ? pack : 0,
                    pack,
                    CEIL_DIV(axis == ROW ? pixels : rows, lines),
                    {{1, rows, pixels, LANES}},
                    reads_held,
                    !reads_held};
}

INLINE void run_half(Input input, Output output, Tables tables, LOCAL Held* held, Index own,
                     bool is_down_first, bool is_second, const Sizes* sizes) {
  GLOBAL const Image* image = input.image;
  const Index rows = image->tiles[is_down_first].sides[0], pixels = image->tiles[is_down_first].sides[1],
              span = image->tiles[is_down_first].span;
  const Index left = take(&own, CEIL_DIV(image->shown[1], pixels)) * pixels, top = own * rows;
  if (top >= image->shown[0]) return;
  Tile tile = {input,
               output,
               tables,
               {no_pass(), pass_of(image, !is_down_first, true), pass_of(image, is_down_first, false)},
               {{0, min(top, image->shown[0] - rows), min(left, image->shown[1] - pixels), 0}},
               held,
               {{0, (is_down_first ? span : pixels) * LANES, LANES, 1}},
               is_down_first ? PIXEL : ROW};
  tile.held_first =
      first_held(&tile, span, image->passes[is_down_first].lead, is_down_first ? HELD_ALIGNMENT : 1, sizes);
  if (is_second) {
    run_step(&tile, pixel_step(tile.held_axis, rows, pixels, true), 1, sizes);
  } else if (is_down_first && ROW_LANES) {
    const Step step = {ROW,   SLICE, 1, ROW_LANES, ROW_PACK, ROW_PACK, 1, {{1, rows, 1, span * LANES}},
                       false, true};
    run_step(&tile, step, 1, sizes);
  } else {
    run_step(&tile,
             is_down_first ? pixel_step(ROW, rows, span, false) : pixel_step(PIXEL, span, pixels, false), 1,
             sizes);
  }
}

#else

// REPEATS pixels, GROUP apart. Those past the end repeat the last, as behind a branch each would read the
// image's record again.
INLINE void run_pixels(Input input, Output output, Tables tables, Index first, const Sizes* sizes) {
  GLOBAL const Image* image = input.image;
  const Index pixels = (Index)image->shown[0] * image->shown[1];
  if (first >= pixels) return;
#if !PICKS
  const bool is_down_first = image->is_down_first;
  Reader reader = {input, 0, 1, LANES, 0, {0}, {no_pass()}};
  UNROLL for (int n = 1; n < 3; ++n) {
    const int axis = (n == 2) == is_down_first;
    reader.passes[n] = pass_of(image, axis, n == 1);
    if (IS_BILINEAR) reader.passes[n].width = 2;
    reader.strides[n] = input_stride(input, ROW + axis, sizes);
  }
#endif
  NO_UNROLL for (int i = 0; i < REPEATS; ++i) {
    Index y = min(first + i * GROUP, pixels - 1);
    const Index x = take(&y, image->shown[1]);
    Value values[LANES];
#if PICKS
    const Spot picked = {{0, tables[image->passes[0].first + y], tables[image->passes[1].first + x], 0}};
    read_lanes(values, moved(input, input_offset(input, picked, 0, sizes)), LANES, 0, sizes);
#else
    UNROLL for (int n = 1; n < 3; ++n) reader.taps[n] =
        taps_of(reader.passes[n], tables, (n == 2) == is_down_first ? x : y, sizes);
    weigh_thrice(values, &reader, 0, sizes);
#endif
    write_lanes(output, (MAKE(Spot){{0, y, x, 0}}), values, LANES, 0, sizes);
  }
}

#endif

INLINE void fill_margins(Output output, Index own, const Sizes* sizes) {
  GLOBAL const Image* image = output.image;
  const Index pixels = (Index)image->canvas[0] * image->canvas[1];
  if ((Index)image->shown[0] * image->shown[1] == pixels) return;
  NO_UNROLL for (Index pixel = own; pixel < pixels; pixel += TILES * GROUP) {
    Index y = pixel;
    const Index x = take(&y, image->canvas[1]);
    if (is_inside(y - image->place[0], image->shown[0]) && is_inside(x - image->place[1], image->shown[1]))
      continue;
    UNROLL for (int i = 0; i < WRITTEN; ++i) * canvas_at(output, y, x, i) =
        upsample(output.channels[i].margin[1], output.channels[i].margin[0]);
  }
}

// `planned` has the images and their taps. It is `tables`, unless the device has planned them.
KERNEL
#if IS_TILED
WHOLE_GROUP
#endif
void run(GLOBAL const Sample* restrict samples, GLOBAL Out* restrict batch, Tables tables, Tables planned,
         Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  const Index member = take(&item, GROUP), own = take(&item, TILES), plane = take(&item, PLANES);
  GLOBAL const Image* image = (GLOBAL const Image*)(planned + IMAGES) + item;
  GLOBAL const Channel* channels = (GLOBAL const Channel*)(tables + image->channels);
  const Input input = {samples + image->planes[0].origin, 0, image,
                       (GLOBAL const uint*)(channels + PLANES * WRITTEN),
                       LANES == 1 ? (Index)channels[plane].source : 0};
  const Output output = {batch + (image->target.origin + plane * image->target_channel_step), image,
                         channels + plane};
  fill_margins(output, own * GROUP + member, sizes);
#if IS_TILED
  SHARED uint4 held[HELD_BYTES / PACK_BYTES];
  if (image->is_down_first) run_half(input, output, planned, (LOCAL Held*)held, own, true, false, sizes);
  if (!image->is_down_first) run_half(input, output, planned, (LOCAL Held*)held, own, false, false, sizes);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (image->is_down_first) run_half(input, output, planned, (LOCAL Held*)held, own, true, true, sizes);
  if (!image->is_down_first) run_half(input, output, planned, (LOCAL Held*)held, own, false, true, sizes);
#else
  run_pixels(input, output, planned, own * REPEATS * GROUP + member, sizes);
#endif
}
