// The taps of a long signal's outputs, from its PlainRule in cpp/plan/scale.h. Outputs count from the whole
// signal's first, and positions from this part's.

#if RULE_IN_DOUBLE
#define as_exact as_double
#else
#define as_exact(bits) as_float((uint)(bits))
#endif
#define RULE                                                                                               \
  (MAKE(Rule){(long)DENOMINATOR, (long)WHOLE_START, (long)WHOLE_LENGTH, (long)CENTRED, (long)PLACE_OFFSET, \
              SIDE, as_exact(START_REST), as_exact(LENGTH_REST), as_exact(TIMES), as_exact(UNIT),          \
              as_exact(CUBIC_A), as_exact(SLIVER)})

// As Cover in cpp/plan/scale/exact.h.
enum { OVERLAPS, TOUCHED, CENTRES, WITHOUT_SLIVERS };

#if HAS_ROUNDED_POSITIONS

// As in cpp/plan/scale/rounded_positions.cpp.
INLINE double unfloored(long output, const Sizes* sizes) {
  const double offset = as_double(POSITION_OFFSET), shift = as_double(POSITION_SHIFT);
  const double moved = ROUNDS_OUTPUT ? (float)output + (float)offset : output + offset;
  const double step = as_double(POSITION_STEP), start = as_double(POSITION_START);
  const double position = FUSES_POSITION ? fma(moved, step, start - shift) : moved * step + start - shift;
  return ROUNDS_POSITION ? (float)position : position;
}

INLINE Place place_of(double position, const Sizes* sizes) {
  return MAKE(Place){(long)WHOLE_START + (long)floor(position), position - floor(position)};
}

INLINE RuledTaps signal_taps(long output, const Sizes* sizes) {
  const double step = as_double(POSITION_STEP);
  double position = unfloored(output, sizes);
  if (COVER == CENTRES) {
    double begin = floor(position - step / 2 + 0.5), end = floor(position + step / 2 + 0.5);
    begin += (begin - position + 0.5) * (1 / step) > -0.5 ? 0 : 1;
    end -= (end - 1 - position + 0.5) * (1 / step) <= 0.5 ? 0 : 1;
    return MAKE(RuledTaps){(long)WHOLE_START + (long)begin, max((int)(end - begin), 1), 0, 1};
  }
  if (COVER == WITHOUT_SLIVERS) {
    const Place from = place_of(position, sizes), to = place_of(position + step, sizes);
    const double head = 1 - from.rest > as_double(LEAST_OVERLAP) ? 0 : 1 - from.rest,
                 tail = to.rest > as_double(LEAST_OVERLAP) ? 0 : to.rest;
    return MAKE(RuledTaps){from.whole, (int)(to.whole - from.whole) + 1, from.rest + head, to.rest - tail,
                           LOSES_WEIGHT ? head + tail : 0};
  }
  const double whole = floor(FLOORS_IN_FLOAT ? (float)position : position);
  if (FLOORS_IN_FLOAT) position = clamp(position, whole, whole + 1);
  if (ZOOMS) {
    const float share = (output + 1) - (whole + 1) * as_double(ZOOM);
    position = whole + (share <= 0 ? 0 : share - floor(share));
  }
  return taps_around(RULE, place_of(position, sizes));
}

INLINE long signal_pick(long output, GLOBAL const int* tables, const Sizes* sizes) {
  const double position = unfloored(output, sizes) + (ROUNDS_PICKS ? 0.5 : 0);
  return (long)WHOLE_START + (long)(FLOORS_IN_FLOAT ? (float)position : position);
}

#elif HAS_STRETCHES

// As Stretch in cpp/plan/scale/exact.h.
typedef struct {
  double first_output, sum, step;
} Stretch;

// Most outputs lie in the last few.
INLINE long signal_pick(long output, GLOBAL const int* tables, const Sizes* sizes) {
  GLOBAL const Stretch* stretch = (GLOBAL const Stretch*)(tables + STRETCHES) + LAST_STRETCH;
  while (stretch->first_output > output) --stretch;
  return (long)WHOLE_START + (long)(stretch->sum + (output - stretch->first_output) * stretch->step);
}

#else

INLINE RuledTaps signal_taps(long output, const Sizes* sizes) {
  RuledTaps taps = ruled_taps(RULE, output);
  if (COVER == TOUCHED) taps.rest = 0, taps.last = taps.last > 0 ? (Exact)(long)DENOMINATOR : 0;
  return taps;
}

INLINE long signal_pick(long output, GLOBAL const int* tables, const Sizes* sizes) {
  return pick_at(RULE, output, ROUNDS_PICKS);
}

#endif
