// The two middle elements of a window, which are compared as the keys of reduce_extreme.cl. With
// WRITES_MIDDLES the upper one goes UPPER elements past the lower.

// The keys of NaNs come after that of infinity.
INLINE bool is_nan_key(Bits key, const Sizes* sizes) {
  return KEY_MAGNITUDE && key > key_of((KEY_MAGNITUDE - KEY_OFFSET) >> KEY_SHIFT, sizes);
}

INLINE void write_middles(GLOBAL Out* output, Bits lower, Bits upper, Census census, const Sizes* sizes) {
  UNROLL for (int i = 0; i <= WRITES_MIDDLES; ++i) {
    const Bits middle = i && census.votes % 2 == 0 ? upper : lower;
    const Bits element = element_of(is_nan_key(census.greatest, sizes) ? census.greatest : middle, sizes);
    output[i * UPPER] =
        census.votes ? canonical(element << KEY_SHIFT, sizes) >> KEY_SHIFT : (Bits)NEUTRAL_BITS;
  }
}

#if NETWORK_STAGES

INLINE void write_of_sorted(GLOBAL Out* output, const Bits keys[SLOTS], Census census, const Sizes* sizes) {
  Bits lower = 0, upper = 0;
  UNROLL for (int i = 0; i <= SLOTS / 2; ++i) {
    if (2 * i < census.votes) lower = keys[i];
    if (2 * i <= census.votes) upper = keys[i];
  }
  write_middles(output, lower, upper, census, sizes);
}

#else

// A window's keys about a pivot: how many lie under it, the greatest of those, and the least of the others.
// The two are held as distances from the pivot. Those wrap, so one maximum and one minimum find them.
typedef struct {
  Index count;
  Bits last, next;
} Split;

INLINE Split joined(Split a, Split b) {
  return MAKE(Split){a.count + b.count, max(a.last, b.last), min(a.next, b.next)};
}

// All keys lie under the pivot 0.
INLINE void add_tally(Split* split, Tally tally, Bits pivot, const Sizes* sizes) {
  tally = present(tally, sizes);
  const Split own = {tally.key <= pivot - 1 ? tally.count : 0, tally.key - pivot, tally.key - pivot};
  if (tally.count > 0) *split = joined(*split, own);
}

INLINE void add_row(Split* split, GLOBAL const In* row, Taps taps, bool stays_inside, Bits pivot,
                    const Sizes* sizes) {
  UNROLL_BY(TAPS_AT_ONCE) for (Index w = 0; w < taps.count; ++w) {
    const Index position = taps.start + w * DILATION_W;
    const Index index = stays_inside ? position : index_on(AXIS(W), position, sizes);
    add_tally(split, MAKE(Tally){key_of(row[index * IN_W], sizes), 1}, pivot, sizes);
  }
}

// Each member of a team takes a share of the taps, and all get the whole.
INLINE Split split_at(Bits pivot, Ballot ballot, LOCAL Split* shares, const Sizes* sizes) {
  Split split = {0, 0, LAST_KEY};
#if TEAM > 1
  const int member = get_local_id(0);
  for (Index tap = member; tap < ballot.taps; tap += TEAM)
    add_tally(&split, MAKE(Tally){vote_of(ballot, tap, sizes), 1}, pivot, sizes);
  for (int apart = TEAM / 2; apart > 0; apart /= 2) {
    shares[member] = split;
    barrier(CLK_LOCAL_MEM_FENCE);
    split = joined(split, shares[member ^ apart]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#else
  const Taps across = ballot.box.w;
  const bool has_whole_rows =
      across.count == TAPS_W && across.start >= 0 && across.start + (TAPS_W - 1) * DILATION_W < SIZE_W;
  NO_UNROLL for (Index d = 0; d < ballot.box.d.count; ++d) {
    NO_UNROLL for (Index h = 0; h < ballot.box.h.count; ++h) {
      Point point = point_of(ballot.box, d, h, 0, sizes);
      point.w = 0;
      GLOBAL const In* const row = ballot.channel + offset_of(ballot.outer, point, sizes);
      if (has_whole_rows) add_row(&split, row, MAKE(Taps){across.start, TAPS_W}, true, pivot, sizes);
      if (!has_whole_rows) add_row(&split, row, across, false, pivot, sizes);
    }
  }
#endif
  add_tally(&split, ballot.border, pivot, sizes);
  return MAKE(Split){split.count, split.last + pivot, split.next + pivot};
}

// For other windows, a bisection whose ends move to keys of the window. An output has a work-item, or a TEAM
// of a whole work-group.
#if TEAM > 1
KERNEL WHOLE_GROUP void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED Split shares[TEAM];
  const Index item = GROUP_ID;
#else
KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  LOCAL Split* const shares = 0;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
#endif
  const Ballot ballot = ballot_of(input, item, sizes);
  const Split all = split_at(0, ballot, shares, sizes);
  const Index smaller = (all.count - 1) / 2;
  Split high = all;
  for (Bits low = all.next; low < high.last && high.count > smaller + 1;) {
    const Split found = split_at(low + (high.last - low) / 2 + 1, ballot, shares, sizes);
    if (found.count > smaller) high = found;
    if (found.count <= smaller) low = found.next;
  }
  const Bits upper = high.count > smaller + 1 ? high.last : high.next;
  if (TEAM == 1 || get_local_id(0) == 0)
    write_middles(output + ballot.target, high.last, upper, MAKE(Census){all.count, all.last}, sizes);
}

#endif
