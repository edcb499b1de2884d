// The two middle elements of a window, which are compared as the keys of reduce_extreme.cl. With
// WRITES_MIDDLES the upper one goes UPPER elements past the lower.

#define LAST_KEY (~(Bits)0)

INLINE bool is_nan_key(Bits key, const Sizes* sizes) {
  return KEY_MAGNITUDE && (element_of(key, sizes) << KEY_SHIFT & KEY_MAGNITUDE) > KEY_MAGNITUDE - KEY_OFFSET;
}

// `greatest` is of the `count` keys that are present.
INLINE void write_middles(GLOBAL Out* output, Bits lower, Bits upper, Bits greatest, Index count,
                          const Sizes* sizes) {
  UNROLL for (int i = 0; i <= WRITES_MIDDLES; ++i) {
    const Bits key = is_nan_key(greatest, sizes) ? greatest : i && count % 2 == 0 ? upper : lower;
    output[i * UPPER] = count ? element_of(key, sizes) : (Bits)NEUTRAL_BITS;
  }
}

#if NETWORK_STAGES

// For small windows whose sides are known, a work-item per output.
KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Ballot ballot = ballot_of(input, item, sizes);
  Bits keys[SLOTS], lower = 0, upper = 0, greatest = 0;
  const int votes = collect(keys, ballot, sizes);
  UNROLL for (int i = 0; i < SLOTS; ++i) greatest = max(greatest, keys[i] == LAST_KEY ? 0 : keys[i]);
  sort(keys);
  UNROLL for (int i = 0; i <= SLOTS / 2; ++i) {
    if (i == (votes - 1) / 2) lower = keys[i];
    if (i == votes / 2) upper = keys[i];
  }
  write_middles(output + ballot.target, lower, upper, greatest, votes, sizes);
}

#else

// The keys up to a pivot: how many and the greatest. And the least past it.
typedef struct {
  Index count;
  Bits last, next;
} Split;

INLINE Split joined(Split a, Split b) {
  return MAKE(Split){a.count + b.count, max(a.last, b.last), min(a.next, b.next)};
}

INLINE Split split_of(Tally tally, Bits pivot, const Sizes* sizes) {
  tally = present(tally, sizes);
  const bool is_under = tally.count > 0 && tally.key <= pivot, is_past = tally.count > 0 && tally.key > pivot;
  return MAKE(Split){is_under ? tally.count : 0, is_under ? tally.key : 0, is_past ? tally.key : LAST_KEY};
}

// Each member of a team takes a share of the taps, and all get the whole.
INLINE Split split_at(Bits pivot, Ballot ballot, LOCAL Split* shares, const Sizes* sizes) {
  Split split = {0, 0, LAST_KEY};
#if TEAM > 1
  const int member = get_local_id(0);
  for (Index tap = member; tap < ballot.taps; tap += TEAM)
    split = joined(split, split_of((MAKE(Tally){vote_of(ballot, tap, sizes), 1}), pivot, sizes));
  for (int apart = TEAM / 2; apart > 0; apart /= 2) {
    shares[member] = split;
    barrier(CLK_LOCAL_MEM_FENCE);
    split = joined(split, shares[member ^ apart]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#else
  NO_UNROLL for (Index d = 0; d < ballot.box.d.count; ++d) {
    NO_UNROLL for (Index h = 0; h < ballot.box.h.count; ++h) {
      UNROLL_BY(4)
      for (Index w = 0; w < ballot.box.w.count; ++w)
        split = joined(split, split_of((MAKE(Tally){vote_at(ballot, d, h, w, sizes), 1}), pivot, sizes));
    }
  }
#endif
  return joined(split, split_of(ballot.border, pivot, sizes));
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
  const Split all = split_at(LAST_KEY, ballot, shares, sizes);
  const Index smaller = (all.count - 1) / 2;
  Split high = all;
  for (Bits low = 0; low < high.last && high.count > smaller + 1;) {
    const Split found = split_at(low == 0 ? 0 : low + (high.last - low) / 2, ballot, shares, sizes);
    if (found.count > smaller) high = found;
    if (found.count <= smaller) low = found.next;
  }
  const Bits upper = high.count > smaller + 1 ? high.last : high.next;
  if (TEAM == 1 || get_local_id(0) == 0)
    write_middles(output + ballot.target, high.last, upper, all.last, all.count, sizes);
}

#endif
