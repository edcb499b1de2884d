// The taps of a window one by one, for a majority or a median. They are the keys of reduce_extreme.cl.

#define LAST_KEY (~(Bits)0)
#define SLOTS (TAPS_D * TAPS_H * TAPS_W)

typedef struct {
  Bits key;
  Index count;
} Tally;

// The keys that are present: how many, and the greatest.
typedef struct {
  Index votes;
  Bits greatest;
} Census;

INLINE Census together(Census a, Census b) {
  return MAKE(Census){a.votes + b.votes, max(a.greatest, b.greatest)};
}

// A missing value gets no votes.
INLINE Tally present(Tally tally, const Sizes* sizes) {
#if HAS_NODATA
  if (IS_MISSING(element_of(tally.key, sizes))) tally.count = 0;
#endif
  return tally;
}

// One output's window.
typedef struct {
  GLOBAL const In* channel;
  Index target, outer, taps;
  Box box;
  Tally border;
} Ballot;

INLINE Ballot ballot_of(GLOBAL const In* input, Index output, const Sizes* sizes) {
  const Index channel = take(&output, INNER);
  const Pixel pixel = pixel_at(output, sizes);
  const Box box = reads_of(pixel, sizes);
  const Tally border = {key_of(BORDER_BITS, sizes), taps_outside(pixel, sizes)};
  return MAKE(Ballot){input + channel * IN_C,
                      OFFSET(OUT, pixel.outer, pixel.z, pixel.y, pixel.x, channel),
                      pixel.outer,
                      taps_in(box),
                      box,
                      border};
}

INLINE Bits vote_of(Ballot ballot, Index tap, const Sizes* sizes) {
  const Index w = take(&tap, ballot.box.w.count), h = take(&tap, ballot.box.h.count);
  return key_of(ballot.channel[offset_of(ballot.outer, point_of(ballot.box, tap, h, w, sizes), sizes)],
                sizes);
}
