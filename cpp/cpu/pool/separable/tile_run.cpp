#include "cpu/pool/separable/tile_run.h"

#include "cpu/pool/row_taps.h"
#include "cpu/pool/separable/axis_pass.h"

namespace pyacl::cpu::pool {
namespace {

int64_t rows_of(const Box& box) {
  return box.planes.size() * box.ranges[kDepth].size() * box.ranges[kHeight].size();
}

}  // namespace

TileRun::TileRun(const PoolPlan& plan, const Reduction& r, const SeparableLayout& layout,
                 const Buffers& buffers)
    : plan_(plan),
      r_(r),
      layout_(layout),
      input_(buffers.input),
      readable_end_(input_.is_dense(plan.input) ? input_.data + plan.input.bytes() : nullptr),
      memory_(layout.scratch_bytes),
      scratch_(memory_.at(0)),
      pixel_bytes_(layout.shape.channels * r.total_size),
      neutral_(r, {r.neutral, r.neutral}),
      border_(plan.border() == Border::constant ? r.totals_of(plan.border_value)
                                                : std::array{r.neutral, r.neutral}),
      border_counts_(border_[0].bits != r.neutral.bits || border_[1].bits != r.neutral.bits),
      results_(plan, r, layout.results, buffers.output, scratch_) {
  // Stale lanes reach no result, but they could raise a flag.
  const int64_t stale =
      plan.input.size[kWidth] * layout.shape.channels < r.lanes ? layout.slices : layout.rows;
  if (r.retry_flags) std::memset(scratch_ + stale, 0, layout.results.divisors - stale);
}

void TileRun::write(const Box& box) {
  const TileShape& shape = layout_.shape;
  for_each_chunk(box.channels, shape.channels / r_.lanes_per_element, [&](Range channels) {
    for_each_chunk(box.ranges[kWidth], shape.axes[kWidth].outputs, [&](Range columns) {
      for_each_chunk(box.planes, shape.planes, [&](Range planes) {
        for_each_chunk(box.ranges[kDepth], shape.axes[kDepth].outputs, [&](Range slices) {
          for_each_chunk(box.ranges[kHeight], shape.axes[kHeight].outputs, [&](Range rows) {
            reduce({planes, {slices, rows, columns}, channels}, {0, shape.chunks()}, nullptr);
          });
        });
      });
    });
  });
}

// Calls `body(group, its first row)`. The rows of a group follow each other in the tile.
template <class Body>
void TileRun::for_each_group(const Box& tile, const Body& body) const {
  const int64_t rows = layout_.group_rows, slices = std::max<int64_t>(rows / tile.ranges[kHeight].size(), 1);
  int64_t first = 0;
  for_each_chunk(tile.planes, std::max<int64_t>(slices / tile.ranges[kDepth].size(), 1), [&](Range planes) {
    for_each_chunk(tile.ranges[kDepth], slices, [&](Range depths) {
      for_each_chunk(tile.ranges[kHeight], rows, [&](Range heights) {
        const Box group{planes, {depths, heights, tile.ranges[kWidth]}, tile.channels};
        body(group, std::exchange(first, first + rows_of(group)));
      });
    });
  });
}

void TileRun::reduce(const Box& tile, Range chunks, std::byte* partial) {
  const auto& cuts = layout_.shape.axes;
  const int64_t across = cuts[kWidth].chunks(), down = cuts[kHeight].chunks();
  const int64_t row_bytes = tile.ranges[kWidth].size() * pixel_bytes_;
  for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
    const auto axis_tile = [&](int axis, int64_t index) {
      return AxisTile{plan_.axes[axis], tile.ranges[axis], cuts[axis].chunk_taps(index)};
    };
    PerAxis<AxisTile> axes{axis_tile(kDepth, chunk / across / down),
                           axis_tile(kHeight, chunk / across % down), axis_tile(kWidth, chunk % across)};
    if (layout_.shape.pools_depth) axes[kHeight].hold_sources(1);
    axes[kWidth].hold_sources(layout_.least_held);
    reduce_to_rows(tile, axes);
    poll_interrupt(layout_.scratch_bytes);

    const RowPass& pass = chunk % across == across - 1 ? layout_.last_row_pass : layout_.row_pass;
    for_each_group(tile, [&](const Box& group, int64_t first) {
      const TotalRows rows =
          unfold(group, axes, scratch_ + layout_.rows + first * layout_.held_pitch + layout_.lead);
      LoopArgs last = pass.prepare(axes[kWidth], rows, reinterpret_cast<int64_t*>(scratch_ + layout_.taps),
                                   scratch_ + layout_.scan_state);
      const bool is_whole = chunks.size() == 1 && !partial, is_last = chunk + 1 == chunks.end;
      if (is_whole && !results_.flattens(group))
        return results_.write(group, last, pass.ends_in_pairs() ? r_.finish_pairs : r_.finish);

      // A row narrower than a vector spills into the next, which is written later.
      last.target = partial ? partial + first * row_bytes : scratch_ + layout_.totals;
      last.target_step = row_bytes;
      if (is_whole) {
        (pass.ends_in_pairs() ? r_.reduce_total_pairs : r_.reduce_totals)(last, r_.constants);
      } else {
        const PrefixScan::Stop stop{last.tap_count, is_last ? 0 : kNowhere};
        std::byte* state =
            scratch_ + layout_.chunk_state + 2 * first * round_up(row_bytes, r_.vector_bytes());
        r_.scan_totals(last, {&stop, 1, false, state, chunk > chunks.begin, !is_last}, r_.constants);
      }
      if (is_last && !partial) write_totals(group);
    });
  }
}

void TileRun::merge(const Box& tile, const std::byte* partials) {
  WindowAxis shares;
  shares.size = shares.kernel = layout_.shape.shares;
  const int64_t row_length = tile.ranges[kWidth].size() * layout_.shape.channels;
  for_each_group(tile, [&](const Box& group, int64_t first) {
    const Slab slab{partials + first * row_length * r_.total_size, scratch_ + layout_.totals,
                    std::max<int64_t>(rows_of(group) * row_length, r_.lanes), layout_.partial_bytes, 0};
    reduce_axis(r_, {shares, {0, 1}, {0, shares.kernel}}, slab, scratch_ + layout_.scan_state);
    write_totals(group);
  });
}

void TileRun::write_totals(const Box& group) {
  const int64_t row_bytes = group.ranges[kWidth].size() * pixel_bytes_;
  results_.write(group, {scratch_ + layout_.totals, nullptr, kOneTap, 0, r_.neutral, {1, row_bytes, 0}},
                 r_.finish);
}

// Pools the depth and the height of the held columns.
void TileRun::reduce_to_rows(const Box& tile, const PerAxis<AxisTile>& axes) const {
  const AxisTile &depth = axes[kDepth], &height = axes[kHeight], &width = axes[kWidth];
  const int64_t channels = layout_.shape.channels,
                input_pixel = plan_.input.inner * size_of(plan_.input.dtype);
  const bool splits_pixels = channels * r_.input_size < input_pixel, pools_depth = layout_.shape.pools_depth;
  const int64_t planes = tile.planes.size(), slices = depth.outputs.size(), pitch = layout_.held_pitch;
  std::byte *const rows = scratch_ + layout_.rows + layout_.lead, *const state =
                                                                      scratch_ + layout_.scan_state;

  // Narrow rows that follow each other are one line to the depth.
  const int64_t row_bytes = width.held_count() * pixel_bytes_;
  const bool rows_join = row_bytes <= 512 && !splits_pixels && width.held_count() == width.axis.size &&
                         input_.row_stride == plan_.input.row_bytes() && height.held[1].size() == 0;
  const int64_t slice_pitch = rows_join ? row_bytes : round_up(row_bytes, r_.vector_bytes());
  const int64_t slice_bytes = round_up(height.held_count() * slice_pitch, r_.vector_bytes());

  width.for_each_held([&](Range columns, int64_t column) {
    Slab slab{input_.row<std::byte>(tile.planes.begin, 0, 0) + columns.begin * input_pixel +
                  first_lane(tile, plan_, r_, channels) * r_.input_size,
              rows + column * pixel_bytes_, splits_pixels ? channels : columns.size() * channels,
              input_.row_stride, pitch};
    slab.is_input = true;
    slab.readable_end = readable_end_;
    slab.outgrows_caches = plan_.input.bytes() > tuning::kLastCacheBytes;
    if (plan_.input.bytes() >= tuning::kPrefetchFromBytes) {
      const int64_t step = height.axis.is_adaptive() ? height.axis.kernel - 1 : height.axis.stride;
      const bool takes_slice =
          !pools_depth && depth.axis.outputs > 1 && height.outputs.size() == height.axis.outputs;
      slab.ahead = takes_slice                            ? depth.axis.stride * input_.depth_stride
                   : planes > 1                           ? planes * input_.outer_stride
                   : pools_depth || height.axis.size == 1 ? tuning::kPrefetchNear
                                                          : height.outputs.size() * step * input_.row_stride;
    }
    const Lines pixels{columns.size(), input_pixel, pixel_bytes_};
    if (!pools_depth) {
      const Window reads = depth.reads(depth.outputs.begin);
      int64_t layers[kTapsAtOnce];
      for (int64_t i = 0; i < reads.count; ++i)
        layers[i] = depth.slot(reads.start + i * depth.axis.dilation) * input_.depth_stride;
      slab.inner = splits_pixels ? pixels : Lines{planes, input_.outer_stride, height.outputs.size() * pitch};
      if (reads.count != 1) return reduce_layers(r_, height, slab, layers, reads.count);
      slab.source += layers[0];
      return reduce_axis(r_, height, slab, state);
    }
    height.for_each_held([&](Range held, int64_t row) {
      Slab part = slab;
      part.source += held.begin * input_.row_stride;
      part.target = scratch_ + layout_.slices + row * slice_pitch + column * pixel_bytes_;
      part.tap_step = input_.depth_stride;
      part.output_step = slice_bytes;
      const Lines down{held.size(), input_.row_stride, slice_pitch};
      const Lines across_planes{planes, input_.outer_stride, slices * slice_bytes};
      if (rows_join) {
        part.length *= held.size();
        part.inner = across_planes;
      } else {
        part.inner = splits_pixels ? pixels : down;
        part.outer = splits_pixels ? down : across_planes;
      }
      reduce_axis(r_, depth, part, state);
    });
  });
  if (!pools_depth) return;
  reduce_axis(r_, height,
              {scratch_ + layout_.slices,
               rows,
               std::max<int64_t>(width.held_count() * channels, r_.lanes),
               slice_pitch,
               pitch,
               {planes * slices, slice_bytes, height.outputs.size() * pitch}},
              state);
}

TotalRows TileRun::unfold(const Box& group, const PerAxis<AxisTile>& axes, std::byte* held) const {
  const AxisTile& width = axes[kWidth];
  const Range positions = width.positions();
  const int64_t rows = rows_of(group);
  const bool is_inside = positions.begin >= 0 && positions.end <= width.axis.size;
  std::byte* unfolded = layout_.unfolds_in_place || (is_inside && rows == 1)
                            ? held + (positions.begin - width.held[0].begin) * pixel_bytes_
                            : scratch_ + layout_.unfolded;
  if (border_counts_) add_constant_rows(group, axes, held);
  unfold_rows(r_, width, pixel_bytes_, held, unfolded, {rows, layout_.held_pitch, layout_.pitch}, neutral_);
  if (border_counts_ && !is_inside && width.axis.border == Border::constant)
    write_constant_margins(group, axes, unfolded);
  return {unfolded, rows, layout_.pitch, scratch_ + layout_.buffers, layout_.buffer_bytes};
}

Filler TileRun::border_of(int64_t taps) const {
  return taps == 0 ? neutral_ : Filler(r_, {r_.repeat(border_[0], taps), r_.repeat(border_[1], taps)});
}

// Joins what lies above, below, before and behind the input to the held columns.
void TileRun::add_constant_rows(const Box& group, const PerAxis<AxisTile>& axes, std::byte* held) const {
  const auto& [slices, rows, columns] = group.ranges;
  const int64_t pitch = layout_.held_pitch, vector = r_.vector_bytes();
  const Lines vectors{ceil_div(axes[kWidth].held_count() * pixel_bytes_, vector), 0, vector};
  const Lines planes{group.planes.size(), 0, slices.size() * rows.size() * pitch};
  const PrefixScan::Stop stop{1, 0};
  for (int64_t d = slices.begin; d < slices.end; ++d) {
    const int64_t all = axes[kDepth].divisor(d), inside = axes[kDepth].reads(d).count;
    for (int64_t h = rows.begin; h < rows.end; ++h, held += pitch) {
      const int64_t outside = all * axes[kHeight].divisor(h) - inside * axes[kHeight].reads(h).count;
      if (outside == 0) continue;
      const Filler border = border_of(outside);
      block_loop({border.bytes, held, kOneTap, r_.lanes, r_.neutral}, vectors, planes,
                 [&](const LoopArgs& lines) {
                   r_.scan_totals(lines, {&stop, 1, true, nullptr, false, false}, r_.constants);
                 });
    }
  }
}

void TileRun::write_constant_margins(const Box& group, const PerAxis<AxisTile>& axes,
                                     std::byte* unfolded) const {
  const WindowAxis& width = plan_.axes[kWidth];
  const Range positions = axes[kWidth].positions();
  const Range sides[] = {
      {positions.begin, std::min<int64_t>(positions.end, 0)},
      {std::max(positions.begin, width.size), std::min(positions.end, width.size + width.after)}};
  const auto write = [&](int64_t taps, int64_t first, int64_t rows, int64_t step) {
    const Filler border = border_of(taps);
    for (const Range side : sides) {
      if (side.size() <= 0) continue;
      border.write(unfolded + first * layout_.pitch + (side.begin - positions.begin) * pixel_bytes_,
                   side.size() * pixel_bytes_, rows, step * layout_.pitch);
    }
  };
  // Only windows that overhang the padding, or leave an axis without a border, have fewer taps.
  const auto& [slices, rows, columns] = group.ranges;
  const int64_t usual = axes[kDepth].taps.size() * axes[kHeight].taps.size();
  write(usual, 0, rows_of(group), 1);
  for (int64_t d = slices.begin, row = 0; d < slices.end; ++d) {
    for (int64_t h = rows.begin; h < rows.end; ++h, ++row) {
      const int64_t taps = axes[kDepth].divisor(d) * axes[kHeight].divisor(h);
      if (taps != usual) write(taps, row, group.planes.size(), slices.size() * rows.size());
    }
  }
}

}  // namespace pyacl::cpu::pool
