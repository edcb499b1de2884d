// Applies passes to the input or to local memory. A work-item weighs LINES of `lanes` values each by the same
// taps. The file before this one says what an Input is, and how it is moved and read.

typedef struct {
  Input input;
  LOCAL const Held* held;
  int lines, lanes;
  int pack;  // how many of those lanes one aligned load can take
  Index line_offsets[MOST_LINES];
  Pass passes[3];
  Taps taps[3];
  Index strides[3];  // from each pass's tap to the next
} Reader;

// A compiler works on each function before it inlines it, so a scale's constants must not reach it by the
// reader alone: loops would stay loops, and take it seconds. Preprocess learns them from each image.
#ifdef WIDTH_1
#define TURNS(n) (WIDTH_##n - (TAKES_DIFFERENCES && !HAS_BIAS_##n))
#define LINES_OF(step) LINES_##step
#define LANES_OF(step) LANES_##step
#define PACK_OF(step) READ_PACK_##step
#else
#define TURNS(n) (pass.width - skipped_taps(pass))
#define LINES_OF(step) reader->lines
#define LANES_OF(step) reader->lanes
#define PACK_OF(step) reader->pack
#endif

INLINE void read_input(Value* values, const Reader* reader, Index offset, const Sizes* sizes) {
  const Input tap = moved(reader->input, offset);
  FOR_EACH (line, LINES_OF(1), MOST_LINES)
    read_lanes(values + line * LANES_OF(1), moved(tap, reader->line_offsets[line]), LANES_OF(1), PACK_OF(1),
               sizes);
}

// Negative weights make a NaN of equal infinities, so the taps of a NaN are looked at again.
#if MAY_CANCEL_INFINITIES
#define KEEP_INFINITIES(n, read)                                                                   \
  bool has_nan = false;                                                                            \
  FOR_EACH (i, count, MOST_VALUES) has_nan |= isnan(results[i]);                                   \
  if (has_nan) {                                                                                   \
    Value sums[MOST_VALUES];                                                                       \
    FOR_EACH (i, count, MOST_VALUES)                                                               \
      sums[i] = taps.bias != 0 ? if_infinite(decode(BORDER_ELEMENT, sizes)) : 0;                   \
    NO_UNROLL for (Index tap = 0; tap < pass.width; ++tap) {                                       \
      if (weight_of(pass, &taps, tap, sizes) == 0) continue;                                       \
      read(values, reader, offset + tap_index(pass, taps.first, tap) * reader->strides[n], sizes); \
      FOR_EACH (i, count, MOST_VALUES) sums[i] += if_infinite(values[i]);                          \
    }                                                                                              \
    FOR_EACH (i, count, MOST_VALUES) results[i] = isinf(sums[i]) ? sums[i] : results[i];           \
  }
#else
#define KEEP_INFINITIES(n, read)
#endif

// Defines `name`, which gives what pass `n` makes of the values that `read` gives.
#define DEFINE_WEIGH(name, n, step, read)                                                                  \
  INLINE void name(Value* results, const Reader* reader, Index offset, const Sizes* sizes) {               \
    const Pass pass = reader->passes[n];                                                                   \
    Taps taps = reader->taps[n];                                                                           \
    const int count = LINES_OF(step) * LANES_OF(step);                                                     \
    if (KNOWS_SETTINGS && IS_IDENTITY_##n) {                                                               \
      read(results, reader, offset + taps.first * reader->strides[n], sizes);                              \
      return;                                                                                              \
    }                                                                                                      \
    Value values[MOST_VALUES] = {NO_VALUE};                                                                \
    Sum sums[MOST_VALUES];                                                                                 \
    if (TAKES_DIFFERENCES)                                                                                 \
      read(values, reader, offset + tap_index(pass, taps.first, max(taps.centre, 0)) * reader->strides[n], \
           sizes);                                                                                         \
    begin_sums(sums, values, count, pass, &taps, sizes);                                                   \
    UNROLL_BY(TAPS_AT_ONCE_##n) for (Index turn = 0; turn < TURNS(n); ++turn) {                            \
      const Index tap = turn + (skipped_taps(pass) && turn >= taps.centre);                                \
      read(values, reader, offset + tap_index(pass, taps.first, tap) * reader->strides[n], sizes);         \
      add_products(sums, values, count, pass, weight_of(pass, &taps, tap, sizes), turn);                   \
    }                                                                                                      \
    FOR_EACH (i, count, MOST_VALUES) results[i] = end_sum(sums[i], pass, &taps, sizes);                    \
    KEEP_INFINITIES(n, read)                                                                               \
  }

#if SKIPS_MISSING
#define NO_VALUE {0, 0}
#else
#define NO_VALUE 0
#endif

DEFINE_WEIGH(weigh_once, 0, 1, read_input)
DEFINE_WEIGH(weigh_twice, 1, 1, weigh_once)
DEFINE_WEIGH(weigh_thrice, 2, 1, weigh_twice)

#if PAIRS_TAPS
// Pass 1 over whole words of bytes. It interleaves two taps, and weighs both of a byte at once.
INLINE void weigh_pairs(Value* results, const Reader* reader, Index offset, const Sizes* sizes) {
  const Pass pass = reader->passes[1];
  Taps taps = reader->taps[1];
  Sum sums[MOST_VALUES];
  FOR_EACH (i, LINES_OF(1) * LANES_OF(1), MOST_VALUES) sums[i] = no_sum(pass, &taps, 0);
  UNROLL_BY(PAIRS_AT_ONCE) for (Index tap = 0; tap < TURNS(1); tap += 2) {
    const bool is_pair = tap + 1 < TURNS(1);
    const uint weights = (ushort)weight_of(pass, &taps, tap, sizes) |
                         (is_pair ? (uint)weight_of(pass, &taps, tap + 1, sizes) << 16 : 0);
    FOR_EACH (line, LINES_OF(1), MOST_LINES) {
      Pack packs[2];
      UNROLL for (int i = 0; i < 2; ++i) {
        const Index place = tap_index(pass, taps.first, tap + (i && is_pair)) * reader->strides[1];
        packs[i] = read_pack(moved(moved(reader->input, offset + place), reader->line_offsets[line]),
                             LANES_OF(1), PACK_OF(1));
      }
      FOR_EACH (i, LANES_OF(1), MOST_LANES) {
        const uint bytes = permute_bytes(packs[0].word[i / 4], packs[1].word[i / 4], i & 2 ? 0x7362 : 0x5140);
        Sum* sum = &sums[line * LANES_OF(1) + i];
        *sum = add_byte_pair(*sum, weights, bytes ^ SIGN_BIT * 0x01010101u, i & 1);
      }
    }
  }
  FOR_EACH (i, LINES_OF(1) * LANES_OF(1), MOST_VALUES) results[i] = end_sum(sums[i], pass, &taps, sizes);
}
#endif

#if IS_TILED
// Work-items that each read two whole packs would meet in the banks of local memory, so every other four read
// the second pack first. This gives the lane that comes first.
INLINE int twist_of(const Reader* reader) {
  const bool has_two_packs = LANES_OF(2) == 2 * HELD_PER_PACK && PACK_OF(2) >= HELD_PER_PACK;
  return HELD_PER_PACK > 1 && has_two_packs && get_local_id(0) & 4 ? HELD_PER_PACK : 0;
}

INLINE void read_held(Value* values, const Reader* reader, Index offset, const Sizes* sizes) {
  FOR_EACH (line, LINES_OF(2), MOST_LINES)
    load_held_local(values + line * LANES_OF(2), reader->held + offset + reader->line_offsets[line],
                    LANES_OF(2), PACK_OF(2), twist_of(reader));
}

DEFINE_WEIGH(weigh_twisted, 2, 2, read_held)

INLINE void weigh_held(Value* results, const Reader* reader, Index offset, const Sizes* sizes) {
  Value twisted[MOST_VALUES];
  weigh_twisted(twisted, reader, offset, sizes);
  FOR_EACH (i, LINES_OF(2) * LANES_OF(2), MOST_VALUES)
    results[i] = twist_of(reader) ? twisted[(i ^ HELD_PER_PACK) % MOST_VALUES] : twisted[i];
}
#endif
