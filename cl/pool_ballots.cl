// The taps of a window one by one, for a majority or a median. They are the keys of reduce_extreme.cl.

typedef struct {
  Bits key;
  Index count;
} Tally;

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

INLINE Bits vote_at(Ballot ballot, Index d, Index h, Index w, const Sizes* sizes) {
  return key_of(ballot.channel[offset_of(ballot.outer, point_of(ballot.box, d, h, w, sizes), sizes)], sizes);
}

INLINE Bits vote_of(Ballot ballot, Index tap, const Sizes* sizes) {
  const Index w = take(&tap, ballot.box.w.count), h = take(&tap, ballot.box.h.count);
  return vote_at(ballot, tap, h, w, sizes);
}

#if NETWORK_STAGES

#define SLOTS (TAPS_D * TAPS_H * TAPS_W)

// Batcher's merge exchange, which unrolls into registers.
INLINE void sort(Bits keys[SLOTS]) {
  UNROLL for (int stage = NETWORK_STAGES - 1; stage >= 0; --stage) {
    UNROLL for (int round = NETWORK_STAGES; round > 0; --round) {
      const int bit = 1 << stage, gap = round == NETWORK_STAGES ? bit : (1 << round) - bit;
      UNROLL for (int i = 0; i < SLOTS; ++i) {
        if (round <= stage || i + gap >= SLOTS || (i & bit) != (round == NETWORK_STAGES ? 0 : bit)) continue;
        const Bits least = min(keys[i], keys[i + gap]);
        keys[i + gap] = max(keys[i], keys[i + gap]), keys[i] = least;
      }
    }
  }
}

// Returns how many slots have a vote. The others sort last.
INLINE int collect(Bits keys[SLOTS], Ballot ballot, const Sizes* sizes) {
  int votes = 0, outside = BORDER == CONSTANT ? present(ballot.border, sizes).count : 0;
  UNROLL for (int i = 0; i < SLOTS; ++i) {
    const int d = i / (TAPS_H * TAPS_W), h = i / TAPS_W % TAPS_H, w = i % TAPS_W;
    const bool reads =
        READS_ALL || (d < ballot.box.d.count && h < ballot.box.h.count && w < ballot.box.w.count);
    const Bits key = reads ? vote_at(ballot, d, h, w, sizes) : ballot.border.key;
    const bool counts =
        reads ? present((MAKE(Tally){key, 1}), sizes).count : BORDER == CONSTANT && outside-- > 0;
    keys[i] = counts ? key : ~(Bits)0, votes += counts;
  }
  return votes;
}

#endif
