// Plans images of preprocess, a work-group for each: their taps, and for bytes the order and the formats of
// their passes, as cpp/plan/scale/{order,formats}.cpp choose them. The host leaves it only those for which
// int16 weights are enough.

// As AxisRequest in cpp/gpu/recipes/image_record.h.
typedef struct {
  Rule rule;
  double step;
  int size, scaled, first_kept, shift;
} Request;

// The taps of an output that have a weight and lie inside.
typedef struct {
  RuledTaps taps;
  int begin, end;
} Row;

INLINE Row row_of(const Request* request, int output) {
  Row row = {ruled_taps(request->rule, output)};
  row.end = row.taps.count;
  while (row.begin < row.end && raw_weight(request->rule, &row.taps, row.begin) == 0) ++row.begin;
  while (row.begin < row.end && raw_weight(request->rule, &row.taps, row.end - 1) == 0) --row.end;
  row.begin = max((long)row.begin, -row.taps.start),
  row.end = min((long)row.end, request->size - row.taps.start);
  normalise_taps(request->rule, &row.taps, row.begin, row.end);
  return row;
}

// Of every work-item's `value`.
INLINE double greatest(double value, LOCAL double* shared) {
  const int member = get_local_id(0);
  shared[member] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int other = member + 16; member < 16 && other < GROUP; other += 16)
    shared[member] = fmax(shared[member], shared[other]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int other = 0; other < LEAST(GROUP, 16); ++other) value = fmax(value, shared[other]);
  barrier(CLK_LOCAL_MEM_FENCE);
  return value;
}

typedef struct {
  double weight, pair, gain;
  int width;
} Extremes;

INLINE Extremes extremes_of(const Request* request, LOCAL double* shared) {
  Extremes own = {0};
  for (int output = get_local_id(0); output < request->scaled; output += GROUP) {
    const Row row = row_of(request, output);
    double sum = 0, previous = 0;
    for (int tap = row.begin; FIXED_POINT && tap < row.end; ++tap) {
      const double weight = ruled_weight(request->rule, &row.taps, tap);
      sum += fabs(weight), own.weight = fmax(own.weight, fabs(weight)),
                           own.pair = fmax(own.pair, previous + weight);
      previous = weight;
    }
    own.gain = fmax(own.gain, sum), own.width = max(own.width, row.end - row.begin);
  }
  own.width = greatest(own.width, shared);
  if (FIXED_POINT)
    own.weight = greatest(own.weight, shared), own.pair = greatest(own.pair, shared),
    own.gain = greatest(own.gain, shared);
  return own;
}

#define ERROR_BUDGET 0.48

enum { PRODUCTS16, FIRST13, WEIGHTS16 };

// What the passes so far have made of the levels.
typedef struct {
  int held;
  double reach, error;
} Format;

INLINE int int16_bits(Extremes extremes, int limit) {
  return min(limit, 14 - ilogb(extremes.weight * 1.0001 + 0x1p-20));
}

// Sets a pass's format, and returns the bits of its weights.
INLINE int choose_format(ImagePass* pass, Extremes extremes, Format format, int precision, bool is_first) {
  const int whole_bits = ilogb(format.reach * extremes.gain + 2) + 1;
  int fraction = 15 - whole_bits, bits = int16_bits(extremes, is_first ? 22 : 31 - format.held - whole_bits);
  pass->product_shift = 0;
  if (is_first && precision != WEIGHTS16 && extremes.width <= 24) {
    if (extremes.pair > 1.001) fraction = min(fraction, 6);
    bits = fraction + (extremes.width <= 10 ? 6 : 5);
  } else if (!is_first && precision == PRODUCTS16 && int16_bits(extremes, 15) + format.held > 15 &&
             fraction > 0) {
    bits = min(int16_bits(extremes, 15), 15 + fraction - format.held), pass->product_shift = 15;
  }
  const int sum_bits = bits + format.held - pass->product_shift;
  pass->shift = sum_bits - (is_first ? max(0, min(fraction, sum_bits)) : 0);
  pass->clips = !is_first, pass->middle = is_first ? 0 : 128, pass->has_bias = true;
  return bits;
}

// Writes the tables of the kept outputs. Returns the greatest error of any that this work-item has.
INLINE double write_taps(GLOBAL int* planned, ImagePass pass, int kept, const Request* request, int bits,
                         Format format, bool is_first) {
  const double one = 1L << bits;
  const long sum_one = 1L << (bits + format.held - pass.product_shift);
  double worst = 0;
  for (int output = get_local_id(0); output < request->scaled; output += GROUP) {
    const Row row = row_of(request, output);
    const int own = output - request->first_kept,
              first = min(row.taps.start + row.begin, (long)request->size - pass.width);
    const bool is_kept = own >= 0 && own < kept;
    double drift = 0;
    long total = 0, gain = 0;
    for (int i = 0; i < pass.width; ++i) {
      const int tap = first + i - row.taps.start;
      const double weight =
          tap >= row.begin && tap < row.end ? ruled_weight(request->rule, &row.taps, tap) : 0;
      const int rounded = round_half_away(weight * one);
      drift += fabs(weight * one - rounded), total += rounded, gain += abs(rounded);
      if (is_kept)
        ((GLOBAL Weight*)(planned + pass.weights))[i * kept + own] = FIXED_POINT ? rounded : weight;
    }
    const double error = (format.reach * drift + format.error * gain) / one;
    worst = fmax(worst, pass.product_shift ? error + 0.5 * (row.end - row.begin) / sum_one : error);
    if (!is_kept) continue;
    planned[pass.first + own] = first + request->shift;
    planned[pass.centres + own] = row.taps.start + row.taps.heaviest - first;
    planned[pass.bias + own] = 128 * (is_first ? -total : sum_one);
  }
  return worst;
}

INLINE bool is_down_first_cheaper(double row_step, double column_step, int row_width, int column_width) {
  const double row_taps = row_width + row_width % 2, column_taps = column_width + column_width % 2;
  const double down_first = column_step * (2.5 * row_taps + 8) + 2 * column_taps + 6;
  const double windows = column_step <= 1.2 ? 1 : clamp(0.75 * column_step, 1.6, 4.0);
  const double shuffled = column_taps / 2 * (3 * windows + 3) + 3,
               transposed = 3.5 * column_step + 3 * column_taps + 8;
  return down_first < fmin(row_step, row_taps) * fmin(shuffled, transposed) + 2 * row_taps + 3;
}

INLINE void write_picks(GLOBAL int* planned, int first, int kept, const Request* request) {
  for (int own = get_local_id(0); own < kept; own += GROUP) {
    const long pick = pick_at(request->rule, own + request->first_kept, true);
    planned[first + own] = clamp(pick, 0L, request->size - 1L) + request->shift;
  }
}

KERNEL WHOLE_GROUP void run(Tables tables, GLOBAL int* planned, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED double shared[GROUP];
  GLOBAL const Image* draft = (GLOBAL const Image*)(tables + DRAFTS) + GROUP_ID;
  GLOBAL const Request* requests = (GLOBAL const Request*)(tables + REQUESTS) + 2 * GROUP_ID;
  GLOBAL Image* image = (GLOBAL Image*)planned + GROUP_ID;
  for (int word = get_local_id(0); word < sizeof(Image) / 4; word += GROUP)
    ((GLOBAL int*)image)[word] = ((GLOBAL const int*)draft)[word];
  barrier(CLK_GLOBAL_MEM_FENCE);
  const Request height = requests[0], width = requests[1];
#if PICKS
  write_picks(planned, draft->passes[0].first, draft->shown[0], &height);
  write_picks(planned, draft->passes[1].first, draft->shown[1], &width);
#else
  const Extremes down = extremes_of(&height, shared), across = extremes_of(&width, shared);
  const bool is_down_first = FIXED_POINT
                                 ? is_down_first_cheaper(height.step, width.step, down.width, across.width)
                                 : height.step > 1;
  if (get_local_id(0) == 0) image->is_down_first = is_down_first;
  Format format = {0, 0, 1};
  NO_UNROLL for (int precision = PRODUCTS16; precision <= WEIGHTS16 && format.error >= ERROR_BUDGET;
                 ++precision) {
    format = MAKE(Format){0, 128, 0};
    NO_UNROLL for (int turn = 0; turn < 2; ++turn) {
      const int axis = (turn == 1) == is_down_first;
      const Request request = requests[axis];
      const Extremes extremes = axis ? across : down;
      ImagePass pass = draft->passes[axis];
      pass.width = max(extremes.width, min(pass.width, 2));  // a launch that IS_BILINEAR reads two
      const int bits = FIXED_POINT ? choose_format(&pass, extremes, format, precision, turn == 0) : 0;
      const double error = write_taps(planned, pass, draft->shown[axis], &request, bits, format, turn == 0);
      if (get_local_id(0) == 0) image->passes[axis] = pass;
      if (!FIXED_POINT) continue;
      format.held += bits - pass.product_shift - pass.shift, format.reach *= extremes.gain;
      format.error = greatest(error, shared) + (turn == 0 && pass.shift > 0 ? 0.5 / (1 << format.held) : 0);
    }
  }
#endif
}
