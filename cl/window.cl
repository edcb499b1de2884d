// Where pooling's windows lie, as cpp/plan/window.h defines it.

// An index as it is stored.
#if INDEX_BYTES == 1
typedef uchar Position;
#else
typedef long Position;
#endif

typedef struct {
  Index size, taps, stride, dilation, before, after;
  long bins, binned_size, first_bin, first_input;  // of uneven adaptive pooling; else `bins` is 0
  bool stays_inside;                               // whether every window has all its taps in the input
  int border;
} Axis;

// Where borders are mixed, BORDER is as border_of has it, and each axis has its own.
#define BORDER_OF(a) (OWN_BORDER_##a < 0 ? BORDER : OWN_BORDER_##a)

#define AXIS(a)                                                                              \
  (MAKE(Axis){SIZE_##a, TAPS_##a, STRIDE_##a, DILATION_##a, BEFORE_##a, AFTER_##a, BINS_##a, \
              BINNED_SIZE_##a, FIRST_BIN_##a, FIRST_INPUT_##a, STAYS_INSIDE_##a, BORDER_OF(a)})

INLINE Index source_on(Axis axis, Index position, const Sizes* sizes) {
  return folded(position, axis.size, axis.border, BORDER_IS_NEAR);
}

// The total of a tap. Most reductions have an element that changes no total, which stands for one that is not
// there.
#define total_if(exists, total) (HAS_NEUTRAL || (exists) ? (total) : no_taps())

// Taps lie at `start`, `start + dilation` and so on. Those from `limit` on count for nothing.
typedef struct {
  Index start, limit;
} Window;

INLINE Window window_of(Axis axis, Index output) {
  if (!axis.bins) return MAKE(Window){output * axis.stride - axis.before, axis.size + axis.after};
  const ulong scaled = (output + axis.first_bin) * axis.binned_size, bins = max(axis.bins, 1L);
  return MAKE(Window){scaled / bins - axis.first_input,
                      CEIL_DIV(scaled + axis.binned_size, bins) - axis.first_input};
}

// `count` taps from `start` on.
typedef struct {
  Index start, count;
} Taps;

// A window's taps: all, or only those inside the input.
INLINE Taps taps_of(Axis axis, Index output, bool only_inside) {
  const Window window = window_of(axis, output);
  if (axis.stays_inside) return MAKE(Taps){window.start, axis.bins ? window.limit - window.start : axis.taps};
  const Index end = only_inside ? min(window.limit, axis.size) : window.limit;
  const Index skipped = only_inside ? CEIL_DIV(max(-window.start, (Index)0), axis.dilation) : 0;
  const Index fitting = min(axis.taps, CEIL_DIV(max(end - window.start, (Index)0), axis.dilation));
  return MAKE(Taps){window.start + skipped * axis.dilation, max(fitting - skipped, (Index)0)};
}

// An output's place. `inside` has the bit of each axis on which its window is known to stay in the input.
typedef struct {
  Index outer, z, y, x;
  int inside;
} Pixel;

INLINE Pixel pixel_at(Index flat, const Sizes* sizes) {
  const Index x = take(&flat, OUTPUTS_W), y = take(&flat, OUTPUTS_H), z = take(&flat, OUTPUTS_D);
  return MAKE(Pixel){flat, z, y, x};
}

typedef struct {
  Taps d, h, w;
} Box;

// Only those inside the input, on each axis whose border is `clipped` or comes before it.
INLINE Box box_of(Pixel pixel, int clipped, const Sizes* sizes) {
  Axis axes[] = {AXIS(D), AXIS(H), AXIS(W)};
  UNROLL for (int i = 0; i < 3; ++i) axes[i].stays_inside |= pixel.inside >> i & 1;
  return MAKE(Box){taps_of(axes[DEPTH], pixel.z, BORDER_OF(D) <= clipped),
                   taps_of(axes[HEIGHT], pixel.y, BORDER_OF(H) <= clipped),
                   taps_of(axes[WIDTH], pixel.x, BORDER_OF(W) <= clipped)};
}

INLINE Index taps_in(Box box) { return box.d.count * box.h.count * box.w.count; }

// The taps that read the input.
INLINE Box reads_of(Pixel pixel, const Sizes* sizes) { return box_of(pixel, CONSTANT, sizes); }

// An average's divisor is `rows * columns`. Outputs that share a factor share the work of inverting it.
typedef struct {
  Index rows, columns;
} Divisor;

INLINE Divisor divisor_of(Pixel pixel, const Sizes* sizes) {
  const Box box = box_of(pixel, EXCLUDE, sizes);
  return MAKE(Divisor){box.d.count * box.h.count, box.w.count};
}

INLINE Index count_of(Divisor divisor) { return divisor.rows * divisor.columns; }

// A step of Newton's method gives the same bits whether the compiler or the device inverts.
// native_recip may be too rough for that.
INLINE Real inverse_of(Real count) {
  const Real rough = 1 / count;
  return fma(fma(-rough, count, 1), rough, rough);
}

// Within three units in the last place.
INLINE Real rough_mean(Real sum, Divisor divisor) {
  return sum * (inverse_of(divisor.rows) * inverse_of(divisor.columns));
}

// Exact wherever the mean can be held. An infinite sum leaves a remainder of NaN, which fmin drops.
INLINE Real mean_of(Real sum, Divisor divisor, bool may_be_infinite) {
  const Real rough = rough_mean(sum, divisor);
  const Real remainder = fma(-rough, (Real)divisor.rows * (Real)divisor.columns, sum);
  return fma(may_be_infinite ? fmin(remainder, LARGEST_REAL) : remainder, rough_mean(1, divisor), rough);
}

// The taps that a constant border adds to those that read the input.
INLINE Index taps_outside(Pixel pixel, const Sizes* sizes) {
  return count_of(divisor_of(pixel, sizes)) - taps_in(reads_of(pixel, sizes));
}

// A place within the input's spatial axes.
typedef struct {
  Index d, h, w;
} Point;

INLINE Index index_on(Axis axis, Index position, const Sizes* sizes) {
  return axis.stays_inside ? position : source_on(axis, position, sizes);
}

// What a box's tap reads.
INLINE Point point_of(Box box, Index d, Index h, Index w, const Sizes* sizes) {
  return MAKE(Point){index_on(AXIS(D), box.d.start + d * DILATION_D, sizes),
                     index_on(AXIS(H), box.h.start + h * DILATION_H, sizes),
                     index_on(AXIS(W), box.w.start + w * DILATION_W, sizes)};
}

INLINE Index offset_of(Index outer, Point point, const Sizes* sizes) {
  return OFFSET(IN, outer, point.d, point.h, point.w, 0);
}

// What return_indices reports, less INDEX_ORIGIN.
INLINE Index position_of(Point point, const Sizes* sizes) {
  return point.d * STEP_D + point.h * STEP_H + point.w * STEP_W;
}
