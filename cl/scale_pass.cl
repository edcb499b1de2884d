// One pass of a scale by itself, whatever its taps. It is pass 2, over arrays of [SLABS, size, STRIDE_2].
// Between passes, values lie in scratch. A work-item computes LANES neighbours of one output in REPEATS
// slabs.

#define VALUE_BYTES (int)sizeof(Value)
#define VALUES_PER_PACK LEAST(LANES, PACK_BYTES / VALUE_BYTES)

#if IS_FIRST
typedef In Source;
#else
typedef Value Source;
#endif
#if IS_LAST
typedef Out Target;
#else
typedef Value Target;
#endif

typedef union {
  Pack pack;
  Value values[PACK_BYTES / VALUE_BYTES];
} Values;

INLINE void read_values(Value values[LANES], GLOBAL const Source* from, const Sizes* sizes) {
#if IS_FIRST
  const Pack pack = load_global(from, LANES * IN_BYTES);
  UNROLL for (int lane = 0; lane < LANES; ++lane) values[lane] = decode(lane_of(pack, lane, IN_BYTES), sizes);
#else
  UNROLL for (int first = 0; first < LANES; first += VALUES_PER_PACK) {
    const Values loaded = {load_global(from + first, VALUES_PER_PACK * VALUE_BYTES)};
    UNROLL for (int i = 0; i < VALUES_PER_PACK; ++i) values[first + i] = loaded.values[i];
  }
#endif
}

INLINE void write_sums(GLOBAL Target* to, const Sum sums[LANES], const Sizes* sizes) {
#if IS_LAST
  Pack pack = {{0}};
  UNROLL for (int lane = 0; lane < LANES; ++lane)
      set_lane(&pack, lane, OUT_BYTES, encode(end_taps(sums[lane], PASS(2)), sizes));
  store_global(to, LANES * OUT_BYTES, pack);
#else
  UNROLL for (int first = 0; first < LANES; first += VALUES_PER_PACK) {
    Values stored = {{{0}}};
    UNROLL for (int i = 0; i < VALUES_PER_PACK; ++i) stored.values[i] = end_taps(sums[first + i], PASS(2));
    store_global(to + first, VALUES_PER_PACK * VALUE_BYTES, stored.pack);
  }
#endif
}

KERNEL void run(GLOBAL const Source* restrict input, GLOBAL Target* restrict output, Tables tables,
                Sizes given) {
  const Sizes* const sizes = &given;
  Index item = get_global_id(0);
  if (item >= ITEMS) return;
  const Pass pass = PASS(2);
  const Index element = take(&item, pass.stride / LANES) * LANES, at = take(&item, pass.outputs);
  const Index first = first_tap(pass, tables, at), first_slab = item * REPEATS;

  // Slabs past the end repeat the last one.
  GLOBAL const Source* slabs[REPEATS];
  Sum sums[REPEATS][LANES];
  const Sum start = start_sum(pass, tables, at);
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    slabs[r] = input + (min(first_slab + r, (Index)SLABS - 1) * pass.size * pass.stride + element);
    UNROLL for (int lane = 0; lane < LANES; ++lane) sums[r][lane] = start;
  }
  UNROLL_INNERMOST for (Index tap = 0; tap < pass.width; ++tap) {
    const Weight weight = weight_of(pass, tables, at, tap);
    UNROLL for (int r = 0; r < REPEATS; ++r) {
      Value values[LANES];
      read_values(values, slabs[r] + tap_offset(pass, first, tap), sizes);
      UNROLL for (int lane = 0; lane < LANES; ++lane) add_tap(&sums[r][lane], pass, weight, values[lane]);
    }
  }
  UNROLL for (int r = 0; r < REPEATS; ++r) {
    if (first_slab + r < SLABS)
      write_sums(output + (((first_slab + r) * pass.outputs + at) * pass.stride + element), sums[r], sizes);
  }
}
