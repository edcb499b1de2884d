// The taps of one element of a scale, for kernels whose work-items each visit them all.

// By pass, its place in the result and its first tap.
typedef struct {
  Index plane, at[3], first[3];
} Footprint;

INLINE Footprint footprint_of(Index item, Tables tables, const Sizes* sizes) {
  const Index channel = take(&item, INNER), x = take(&item, OUTPUTS_W), y = take(&item, OUTPUTS_H),
              z = take(&item, OUTPUTS_D);
  return MAKE(Footprint, item * OUTER_STRIDE + channel,
                     {COORDINATE(0), COORDINATE(1), COORDINATE(2)},
                     {first_tap(PASS(0), tables, COORDINATE(0)), first_tap(PASS(1), tables, COORDINATE(1)),
                      first_tap(PASS(2), tables, COORDINATE(2))});
}

// Where tap `k` of the last pass and tap `j` of the one before lie in the input.
INLINE Index line_of(Footprint taps, Index k, Index j, const Sizes* sizes) {
  return taps.plane + tap_offset(PASS(2), taps.first[2], k) + tap_offset(PASS(1), taps.first[1], j);
}
