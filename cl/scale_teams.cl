// One pass to few outputs of very many taps. A team of MEMBERS work-items shares an output: each takes every
// MEMBERS-th tap, and leaves a Part in scratch. Further launches do the same with those PARTS, until one
// member is left. A rule's weights must sum to 1, so first the same launches only add those up, with
// ADDS_WEIGHTS.
//
// Work-items, fastest first: the COLUMNS elements that follow the pass's axis, a team, the outputs.

#if ADDS_WEIGHTS

typedef Exact Part;

INLINE void join(Part* part, Part other) { *part += other; }

#else

typedef struct {
  Sum sum;
  Real infinities;  // of taps that are all one infinity, that; as in cl/scale_weigh.cl
} Part;

INLINE void join(Part* part, Part other) {
  join_sums(&part->sum, other.sum);
  part->infinities += other.infinities;
}

// Where the element `flat` of the result lies in an array, with `along` in the place of the pass's axis.
#define ON_AXIS(axis, place, along) (AXIS == axis ? (along) : (place))
#define DEFINE_OFFSET(name, array)                                                                    \
  INLINE Index name(Index flat, Index along, const Sizes* sizes) {                                    \
    const Index channel = take(&flat, INNER), x = take(&flat, OUTPUTS_W), y = take(&flat, OUTPUTS_H); \
    const Index z = take(&flat, OUTPUTS_D);                                                           \
    return OFFSET(array, flat, ON_AXIS(DEPTH, z, along), ON_AXIS(HEIGHT, y, along),                   \
                  ON_AXIS(WIDTH, x, along), channel);                                                 \
  }
DEFINE_OFFSET(input_offset, IN)
DEFINE_OFFSET(output_offset, OUT)

#endif

#if JOINS

KERNEL void run(GLOBAL const Part* restrict given_parts, GLOBAL Part* restrict parts,
                GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index line = item;
  const Index column = take(&line, COLUMNS), member = take(&line, MEMBERS);
  GLOBAL const Part* const own = given_parts + line * PARTS * COLUMNS + column;
  Part part = own[member * COLUMNS];
  UNROLL_BY(4)
  for (Index other = member + MEMBERS; other < PARTS; other += MEMBERS) join(&part, own[other * COLUMNS]);
#if !ADDS_WEIGHTS
  if (MEMBERS == 1) {
    const Taps none = {0};
    Value value = end_sum(part.sum, PASS(2), &none, sizes);
#if MAY_CANCEL_INFINITIES
    if (isinf(part.infinities)) value = part.infinities;
#endif
    output[output_offset(item, line % OUTPUTS, sizes)] = encode(value, sizes);
    return;
  }
#endif
  parts[item] = part;
}

#else

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Part* restrict parts, Tables tables,
                GLOBAL const int* restrict totals, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  Index line = item;
  const Index column = take(&line, COLUMNS), member = take(&line, MEMBERS), output = line % OUTPUTS;
  const Pass pass = PASS(2);
  Taps taps = taps_of(pass, tables, output, sizes);
#if ADDS_WEIGHTS
  Part part = 0;
  for (Index tap = member; taps.is_ruled && tap < pass.width; tap += MEMBERS)
    part += raw_weight(RULE, &taps.ruled, tap);
#else
#if FOLLOWS_RULE
  if (taps.is_ruled) {
    divide_taps(RULE, &taps.ruled, ((GLOBAL const Exact*)totals)[output]);
    taps.centre = unmirrored(pass, &taps, taps.ruled.heaviest);
  }
#endif
  input += input_offset(line * COLUMNS + column, 0, sizes);
  const Index stride = AXIS == DEPTH ? IN_D : AXIS == HEIGHT ? IN_H : IN_W;
  const Value centre = decode(input[tap_index(pass, taps.first, max(taps.centre, 0)) * stride], sizes);
  if (member > 0) taps.bias = 0;
  Part part = {0};
  if (!FIXED_POINT || member == 0) begin_sums(&part.sum, &centre, 1, pass, &taps, sizes);
#if MAY_CANCEL_INFINITIES
  if (taps.bias != 0) part.infinities = if_infinite(decode(BORDER_ELEMENT, sizes));
#endif
  UNROLL_BY(TAPS_AT_ONCE) for (Index tap = member; tap < pass.width; tap += MEMBERS) {
    const Value value = decode(input[tap_index(pass, taps.first, tap) * stride], sizes);
    const Weight weight = weight_of(pass, &taps, tap, sizes);
    add_products(&part.sum, &value, 1, pass, weight, 0);
#if MAY_CANCEL_INFINITIES
    if (weight != 0) part.infinities += if_infinite(value);
#endif
  }
#if FIXED_POINT && FOLLOWS_RULE
  part.sum += taps.bias;
#endif
#endif
  parts[item] = part;
}

#endif
