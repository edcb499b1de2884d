// One output of a scale, through all its passes.

// Where taps are read from. A program may bring its own.
#ifndef MOVED
typedef GLOBAL const In* Origin;
#define MOVED(origin, offset) ((origin) + (offset))
#define LOAD_TAPS(origin, bytes) load_global(origin, bytes)
#endif

// An output's coordinate on the axis of pass `n`.
#define COORDINATE(n) (AXIS_##n == 0 ? z : AXIS_##n == 1 ? y : x)

// Computes `lanes` channels of one output from all its taps, in the input's dtype.
INLINE Pack sample(Origin source, int lanes, Index z, Index y, Index x, Tables tables, const Sizes* sizes) {
  const Pass inner = PASS(0), middle = PASS(1), outer = PASS(2);
  const Index at[3] = {COORDINATE(0), COORDINATE(1), COORDINATE(2)};
  const Index first[3] = {first_tap(inner, tables, at[0]), first_tap(middle, tables, at[1]),
                          first_tap(outer, tables, at[2])};
  const Sum start[3] = {start_sum(inner, tables, at[0]), start_sum(middle, tables, at[1]),
                        start_sum(outer, tables, at[2])};
  Sum sums[3][LANES];
  UNROLL for (int lane = 0; lane < lanes; ++lane) sums[2][lane] = start[2];
  UNROLL_IF_SHORT for (Index k = 0; k < outer.width; ++k) {
    UNROLL for (int lane = 0; lane < lanes; ++lane) sums[1][lane] = start[1];
    UNROLL_IF_SHORT for (Index j = 0; j < middle.width; ++j) {
      const Origin line = MOVED(source, tap_offset(outer, first[2], k) + tap_offset(middle, first[1], j));
      UNROLL for (int lane = 0; lane < lanes; ++lane) sums[0][lane] = start[0];
      UNROLL_INNERMOST for (Index i = 0; i < inner.width; ++i) {
        const Pack pack = LOAD_TAPS(MOVED(line, tap_offset(inner, first[0], i)), lanes * IN_BYTES);
        const Weight weight = weight_of(inner, tables, at[0], i);
        UNROLL for (int lane = 0; lane < lanes; ++lane) {
          add_tap(&sums[0][lane], inner, weight, decode(lane_of(pack, lane, IN_BYTES), sizes));
        }
      }
      const Weight weight = weight_of(middle, tables, at[1], j);
      UNROLL for (int lane = 0; lane < lanes; ++lane)
          add_tap(&sums[1][lane], middle, weight, end_taps(sums[0][lane], inner));
    }
    const Weight weight = weight_of(outer, tables, at[2], k);
    UNROLL for (int lane = 0; lane < lanes; ++lane)
        add_tap(&sums[2][lane], outer, weight, end_taps(sums[1][lane], middle));
  }
  Pack result = {{0}};
  UNROLL for (int lane = 0; lane < lanes; ++lane)
      set_lane(&result, lane, IN_BYTES, encode(end_taps(sums[2][lane], outer), sizes));
  return result;
}
