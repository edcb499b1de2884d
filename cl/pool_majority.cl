// The most frequent value of a window, ties to the smallest.

INLINE Tally better(Tally a, Tally b) {
  const bool wins = b.count > a.count || (b.count == a.count && b.key < a.key);
  return MAKE(Tally){wins ? b.key : a.key, wins ? b.count : a.count};
}

INLINE Bits elected(Tally best, const Sizes* sizes) {
#if HAS_NODATA
  if (best.count == 0) return OUTPUT_NODATA;
#endif
  return STORE_PICKED(element_of(best.key, sizes), ROUNDING);
}

#if NETWORK_STAGES

INLINE void write_of_sorted(GLOBAL Out* output, const Bits keys[SLOTS], Census census, const Sizes* sizes) {
  Tally best = {keys[0], census.votes > 0};
  Index length = 1;
  UNROLL for (int i = 1; i < SLOTS; ++i) {
    length = keys[i] == keys[i - 1] ? length + 1 : 1;
    if (i < census.votes && length > best.count) best = MAKE(Tally){keys[i], length};
  }
  *output = elected(best, sizes);
}

#elif !SORTS

// For other small windows, a work-item per output. Each round counts the smallest value not yet counted,
// until too few taps are left to win. Label images have few values in a window.
KERNEL void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output, Sizes given) {
  const Sizes* const sizes = &given;
  const Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Ballot ballot = ballot_of(input, item, sizes);
  Tally best = {0, 0};
  Bits from = 0;
  for (Index left = ballot.taps + ballot.border.count; left > best.count;) {
    Tally next =
        ballot.border.count > 0 && ballot.border.key >= from ? ballot.border : (MAKE(Tally){~(Bits)0, 0});
    for (Index tap = 0; tap < ballot.taps; ++tap) {
      const Bits key = vote_of(ballot, tap, sizes);
      if (key >= from && key < next.key) next = MAKE(Tally){key, 0};
      next.count += key == next.key;
    }
    best = better(best, present(next, sizes));
    left -= next.count;
    from = next.key + 1;
  }
  output[ballot.target] = elected(best, sizes);
}

#else

// A bitonic network in which every exchange puts the smaller key first, so that the keys missing from
// the next power of two can stand for the largest.
INLINE void sort(GLOBAL Bits* keys, Index count, Index capacity) {
  for (Index block = 1; block < capacity; block *= 2) {
    for (Index gap = block; gap > 0; gap /= 2) {
      for (Index pair = get_local_id(0); pair < count; pair += GROUP) {
        const Index low = 2 * pair - (pair & (gap - 1)), high = low ^ (gap == block ? 2 * gap - 1 : gap);
        if (high >= count) continue;
        const Bits a = keys[low], b = keys[high];
        if (a > b) keys[low] = b, keys[high] = a;
      }
      barrier(CLK_GLOBAL_MEM_FENCE);
    }
  }
}

// How many keys equal the one at `start`, from there on.
INLINE Index run_length(GLOBAL const Bits* keys, Index start, Index count) {
  Index last = start, end = count;
  while (last + 1 < end) {
    const Index middle = last + (end - last) / 2;
    if (keys[middle] == keys[start]) {
      last = middle;
    } else {
      end = middle;
    }
  }
  return end - start;
}

// For large windows, a work-group per output. It sorts the window in its CAPACITY keys of scratch.
KERNEL WHOLE_GROUP void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                            GLOBAL Bits* scratch, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED Tally tallies[GROUP];
  const int member = get_local_id(0);
  GLOBAL Bits* keys = scratch + GROUP_ID * CAPACITY;
  for (Index item = GROUP_ID; item < ITEMS; item += GROUPS) {
    const Ballot ballot = ballot_of(input, item, sizes);
    for (Index tap = member; tap < ballot.taps; tap += GROUP) keys[tap] = vote_of(ballot, tap, sizes);
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    sort(keys, ballot.taps, CAPACITY);

    Tally best = present(ballot.border, sizes);
    for (Index tap = member; tap < ballot.taps; tap += GROUP) {
      if (tap > 0 && keys[tap - 1] == keys[tap]) continue;
      const Index outside = keys[tap] == ballot.border.key ? ballot.border.count : 0;
      best = better(best,
                    present((MAKE(Tally){keys[tap], run_length(keys, tap, ballot.taps) + outside}), sizes));
    }
    tallies[member] = best;
    barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
    if (member == 0) {
      for (int other = 1; other < GROUP; ++other) best = better(best, tallies[other]);
      output[ballot.target] = elected(best, sizes);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

#endif
