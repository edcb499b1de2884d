// Pooling over large windows. A team of TEAM work-items shares a window's taps and joins its totals in
// local memory. Where that leaves too few work-groups, SPLITS teams share the window and leave their totals
// in `partials`, which the same kernel then MERGES. A load holds LANES channels, or RUN taps of one.
//
// Work-items, fastest first: COLUMNS packs of channels, the team, further channels, pixels, splits.

#define PIXELS (OUTER * OUTPUTS_D * OUTPUTS_H * OUTPUTS_W)
#define LOADS_IN_FLIGHT (LANES * RUN * IN_BYTES >= 8 ? 4 : 8)

// A sum of many reals, which must not drift.
typedef struct {
  Total total, lost;
} LongTotal;

INLINE void accumulate(LongTotal* sum, Total term) {
#if SUMS_REALS && HAS_NODATA
  UNROLL for (int i = 0; i < SUMS; ++i)
      add_compensated(&sum->total.valid.sum[i], &sum->lost.valid.sum[i], term.valid.sum[i]);
  sum->total.count += term.count;
#elif SUMS_REALS
  UNROLL for (int i = 0; i < SUMS; ++i) add_compensated(&sum->total.sum[i], &sum->lost.sum[i], term.sum[i]);
#else
  sum->total = combine(sum->total, term);
#endif
}

// Taps are numbered within the largest box that any window reads, whose sides are known when compiling.
INLINE void reduce_share(LongTotal sums[LANES], GLOBAL const In* input, Pixel pixel, Index first,
                         const Sizes* sizes) {
  const Box box = reads_of(pixel, sizes);
  const Index step = TEAM * SPLITS * RUN;
  for (Index tap = first * RUN; tap < READS_D * READS_H * READS_W; tap += LOADS_IN_FLIGHT * step) {
    Pack packs[LOADS_IN_FLIGHT];
    Index positions[LOADS_IN_FLIGHT];
    UNROLL for (int i = 0; i < LOADS_IN_FLIGHT; ++i) {
      Index d = tap + i * step;
      const Index w = take(&d, READS_W), h = take(&d, READS_H);
      const bool exists = d < box.d.count && h < box.h.count && w < box.w.count;
      const Point point = point_of(box, d, h, w, sizes);
      packs[i] = exists ? load_global(input + offset_of(pixel.outer, point, sizes), LANES * RUN * IN_BYTES)
                        : splat(NEUTRAL_BITS, IN_BYTES);
      positions[i] = exists ? position_of(point, sizes) : 0;
    }
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      Total total = no_taps();
      UNROLL for (int i = 0; i < LOADS_IN_FLIGHT * RUN; ++i) {
        const Bits bits = lane_of(packs[i / RUN], lane + i % RUN, IN_BYTES);
        total = combine(total, total_of(bits, positions[i / RUN] + i % RUN * STEP_W, sizes));
      }
      accumulate(&sums[lane], total);
    }
  }
}

INLINE void store_result(Total total, Pixel pixel, Index offset, GLOBAL Out* output, GLOBAL Position* indices,
                         const Sizes* sizes) {
  const Index outside = taps_outside(pixel, sizes);
  if (BORDER == CONSTANT && outside > 0)
    total = combine(total, repeat(total_of(BORDER_BITS, 0, sizes), outside));
  output[offset] = finish(total, divisor_of(pixel, sizes), sizes);
#if WITH_INDICES
  indices[offset] = index_of(total, pixel, sizes);
#endif
}

KERNEL WHOLE_GROUP void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                            GLOBAL Position* restrict indices, GLOBAL Total* restrict partials, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED Total shared[LANES][GROUP];
  const int slot = get_local_id(0);
  Index item = get_global_id(0);
  const Index column = take(&item, COLUMNS), member = take(&item, TEAM);
  const Index channel = (take(&item, CEIL_DIV(INNER / LANES, COLUMNS)) * COLUMNS + column) * LANES;
  const Index flat_pixel = take(&item, PIXELS), split = item, offset = flat_pixel * INNER + channel;
  const Pixel pixel = pixel_at(flat_pixel, sizes);
  const bool is_active = channel < INNER && split < SPLITS;

  LongTotal sums[LANES];
  UNROLL for (int lane = 0; lane < LANES; ++lane) sums[lane] = MAKE(LongTotal, no_taps(), no_taps());
  if (is_active && !MERGES) reduce_share(sums, input + channel, pixel, split * TEAM + member, sizes);
  for (Index part = member; is_active && part < MERGES; part += TEAM) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      accumulate(&sums[lane], partials[part * PIXELS * INNER + offset + lane]);
    }
  }
  UNROLL for (int lane = 0; lane < LANES; ++lane) shared[lane][slot] = sums[lane].total;
  barrier(CLK_LOCAL_MEM_FENCE);

  // Two rounds: every 16th member joins the totals up to the next, and then each lane gets a member.
  if (member % 16 == 0) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      Total total = shared[lane][slot];
      for (int other = 1; other < LEAST(TEAM, 16); ++other) {
        total = combine(total, shared[lane][slot + other * COLUMNS]);
      }
      shared[lane][slot] = total;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int lane = member; is_active && lane < LANES; lane += TEAM) {
    Total total = no_taps();
    for (int other = 0; other < TEAM; other += 16)
      total = combine(total, shared[lane][slot + (other - member) * COLUMNS]);
    if (SPLITS > 1) {
      partials[split * PIXELS * INNER + offset + lane] = total;
    } else {
      store_result(total, pixel, offset + lane, output, indices, sizes);
    }
  }
}
