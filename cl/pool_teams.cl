// Pooling over large windows that overlap little. A team of TEAM_H x TEAM_W work-items shares a window's
// taps, and joins its totals in local memory. Where that leaves too few work-groups, the window is split into
// boxes with sides of SPLIT taps. Their teams leave totals in `partials`, which the same kernel then MERGES.
// A load holds LANES channels, or RUN taps of one.
//
// A work-group has TEAMS teams. Its work-items, fastest first: COLUMNS packs of channels, a team, the teams.

#define PIXELS (OUTER * OUTPUTS_D * OUTPUTS_H * OUTPUTS_W)
#define TEAM (TEAM_H * TEAM_W)
#define BATCH_H (BATCH / BATCH_W)

INLINE Taps split_of(Taps taps, Index split, Index side, Index dilation) {
  return MAKE(Taps){taps.start + split * side * dilation, min(taps.count - split * side, side)};
}

// A member has BATCH loads in flight, from BATCH_H rows.
INLINE void reduce_batch(LongTotal sums[LANES], GLOBAL const In* input, Index outer, Box box, Point first,
                         const Sizes* sizes) {
  Pack packs[BATCH];
  Index positions[BATCH];
  bool exist[BATCH];
  UNROLL for (int i = 0; i < BATCH; ++i) {
    const Index h = first.h + i / BATCH_W * TEAM_H, w = first.w + i % BATCH_W * TEAM_W * RUN;
    const bool exists = exist[i] = (i < BATCH_W || h < box.h.count) && (i % BATCH_W == 0 || w < box.w.count);
    const Point point = point_of(box, first.d, h, w, sizes);
    packs[i] = exists ? load_input(input + offset_of(outer, point, sizes), LANES * RUN * IN_BYTES)
                      : splat(NEUTRAL_BITS, IN_BYTES);
    positions[i] = exists ? position_of(point, sizes) : 0;
  }
  UNROLL for (int lane = 0; lane < LANES; ++lane) {
    Total total = no_taps();
    UNROLL for (int i = 0; i < BATCH * RUN; ++i) {
      const Bits bits = lane_of(packs[i / RUN], lane + i % RUN, IN_BYTES);
      total = combine(total,
                      total_if(exist[i / RUN], total_of(bits, positions[i / RUN] + i % RUN * STEP_W, sizes)));
    }
    accumulate(&sums[lane], total);
  }
}

INLINE void reduce_share(LongTotal sums[LANES], GLOBAL const In* input, Pixel pixel, Index split,
                         Index member, const Sizes* sizes) {
  Box box = reads_of(pixel, sizes);
  box.w = split_of(box.w, take(&split, SPLITS_W), SPLIT_W, DILATION_W);
  box.h = split_of(box.h, take(&split, SPLITS_H), SPLIT_H, DILATION_H);
  box.d = split_of(box.d, split, SPLIT_D, DILATION_D);
  const Index left = take(&member, TEAM_W) * RUN;
  NO_UNROLL for (Index d = 0; d < box.d.count; ++d) {
    NO_UNROLL for (Index h = member; h < box.h.count; h += TEAM_H * BATCH_H) {
      NO_UNROLL for (Index w = left; w < box.w.count; w += TEAM_W * RUN * BATCH_W)
          reduce_batch(sums, input, pixel.outer, box, (MAKE(Point){d, h, w}), sizes);
    }
  }
}

INLINE void merge_share(LongTotal sums[LANES], GLOBAL const Total* partials, Index member,
                        const Sizes* sizes) {
  UNROLL_BY(BATCH) for (Index part = member; part < MERGES; part += TEAM) {
    UNROLL for (int lane = 0; lane < LANES; ++lane)
        accumulate(&sums[lane], partials[part * PIXELS * INNER + lane]);
  }
}

KERNEL WHOLE_GROUP void run(GLOBAL const In* restrict input, GLOBAL Out* restrict output,
                            GLOBAL Position* restrict indices, GLOBAL Total* restrict partials, Sizes given) {
  const Sizes* const sizes = &given;
  SHARED Total shared[LANES][GROUP];
  const int slot = get_local_id(0);
  Index team = slot;
  const Index column = take(&team, COLUMNS), member = take(&team, TEAM);
  Index item = GROUP_ID * TEAMS + team;
  const Index channel = (take(&item, CEIL_DIV(INNER / LANES, COLUMNS)) * COLUMNS + column) * LANES;
  const Index flat_pixel = take(&item, PIXELS), split = item, offset = flat_pixel * INNER + channel;
  const Index splits = SPLITS_D * SPLITS_H * SPLITS_W;
  const Pixel pixel = pixel_at(flat_pixel, sizes);
  const bool is_active = team < TEAMS && channel < INNER && split < splits;

  LongTotal sums[LANES];
  UNROLL for (int lane = 0; lane < LANES; ++lane) sums[lane] = MAKE(LongTotal){no_taps(), no_taps()};
  if (is_active && !MERGES) reduce_share(sums, input + channel * IN_C, pixel, split, member, sizes);
  if (is_active && MERGES) merge_share(sums, partials + offset, member, sizes);
  UNROLL for (int lane = 0; lane < LANES; ++lane) shared[lane][slot] = sums[lane].total;
  barrier(CLK_LOCAL_MEM_FENCE);

  // Two rounds: the first 16 members join every 16th total, and then each lane gets a member.
  if (is_active && TEAM > 16 && member < 16) {
    UNROLL for (int lane = 0; lane < LANES; ++lane) {
      Total total = shared[lane][slot];
      for (int other = 16; member + other < TEAM; other += 16)
        total = combine(total, shared[lane][slot + other * COLUMNS]);
      shared[lane][slot] = total;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int lane = member; is_active && lane < LANES; lane += TEAM) {
    Total total = no_taps();
    for (int other = 0; other < LEAST(TEAM, 16); ++other)
      total = combine(total, shared[lane][slot + (other - member) * COLUMNS]);
    if (splits > 1) {
      partials[split * PIXELS * INNER + offset + lane] = total;
    } else {
      output[output_offset(pixel, channel + lane, sizes)] = result_of(total, pixel, sizes);
      store_index(indices, total, pixel, channel + lane, sizes);
    }
  }
}
