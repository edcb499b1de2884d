// Small windows whose sides are known, sorted in registers. The file before this one has `write_of_sorted`.
// A work-item takes TILE_H outputs below each other, which share rows. Where there are several, the
// stride and the dilation of the height are 1.

#define ROW_TAPS (TAPS_D * TAPS_W)
#define SPAN_H (TILE_H - 1 + TAPS_H)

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

// One axis of a tap.
typedef struct {
  Index index;
  bool reads, counts;
} Tap;

INLINE Tap tap_of(Axis axis, Index output, int tap, const Sizes* sizes) {
  const Window window = window_of(axis, output);
  const Index position = window.start + tap * axis.dilation;
  const bool reads = READS_ALL || repeats_input(axis.border) || is_inside(position, axis.size);
  return MAKE(Tap){index_on(axis, position, sizes), reads,
                   READS_ALL || (position < window.limit && (reads || axis.border == CONSTANT))};
}

INLINE Tally tally_of(GLOBAL const In* channel, Index outer, Tap d, Tap h, Tap w, const Sizes* sizes) {
  const bool counts = d.counts && h.counts && w.counts, reads = counts && d.reads && h.reads && w.reads;
  GLOBAL const In* const from = channel + offset_of(outer, MAKE(Point){d.index, h.index, w.index}, sizes);
  return present((MAKE(Tally){key_of(reads ? *from : (Bits)BORDER_BITS, sizes), counts}), sizes);
}

KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Index channel = take(&item, INNER), x = take(&item, OUTPUTS_W);
  // The last tile moves back.
  const Index top = min(take(&item, CEIL_DIV(OUTPUTS_H, TILE_H)) * TILE_H, (Index)(OUTPUTS_H - TILE_H));
  const Index z = take(&item, OUTPUTS_D), outer = item;

  // Taps without a vote sort last.
  Bits rows[SPAN_H * ROW_TAPS];
  Census censuses[SPAN_H];
  UNROLL for (int h = 0; h < SPAN_H; ++h) {
    censuses[h] = MAKE(Census){0, 0};
    UNROLL for (int i = 0; i < ROW_TAPS; ++i) {
      const Tally tally =
          tally_of(input + channel * IN_C, outer, tap_of(AXIS(D), z, i / TAPS_W, sizes),
                   tap_of(AXIS(H), top, h, sizes), tap_of(AXIS(W), x, i % TAPS_W, sizes), sizes);
      rows[h * ROW_TAPS + i] = tally.count ? tally.key : LAST_KEY;
      censuses[h] = together(censuses[h], MAKE(Census){tally.count, tally.count ? tally.key : 0});
    }
  }
  UNROLL for (int y = 0; y < TILE_H; ++y) {
    Census census = {0, 0};
    UNROLL for (int h = 0; h < TAPS_H; ++h) census = together(census, censuses[y + h]);
    Bits keys[SLOTS];
    UNROLL for (int i = 0; i < SLOTS; ++i) keys[i] = rows[y * ROW_TAPS + i];
    sort(keys);
    write_of_sorted(output + OFFSET(OUT, outer, z, top + y, x, channel), keys, census, sizes);
  }
}
