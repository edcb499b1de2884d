#include "cpu/pool/separable/layout.h"

#include "cpu/kernel.h"
#include "cpu/pool/separable/axis_pass.h"

namespace pyacl::cpu::pool {
namespace {

// Of totals: the rows that the row pass takes at once, and a slice that finishes as one row.
constexpr int64_t kGroupBytes = tuning::kL1Bytes * 5 / 16, kFlatBytes = tuning::kL1Bytes / 2;

RowPass row_pass_for(const PoolPlan& plan, const Reduction& reduction, const TileShape& shape,
                     int64_t chunk) {
  const AxisCut& columns = shape.axes[kWidth];
  return {plan.axes[kWidth], columns.outputs, columns.chunk_taps(chunk).size(),
          shape.channels,    reduction,       shape.chunks() == 1};
}

// The pixels left and right of the input that these taps cover, overhang included.
Margins reach(const WindowAxis& axis, Range taps) {
  const Range positions = AxisTile{axis, {0, axis.outputs}, taps}.positions();
  return {std::max<int64_t>(-positions.begin, 0), std::max<int64_t>(positions.end - axis.size, 0)};
}

}  // namespace

bool SeparableLayout::fits(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  return counting_taps(width).size() <= 8 * width.size + 4096;
}

SeparableLayout SeparableLayout::choose(const PoolPlan& plan, const Reduction& reduction) {
  const auto within = [&](int64_t most) {
    for (int64_t budget = most - most / 16;; budget -= budget / 4) {
      SeparableLayout layout(plan, reduction, budget);
      if (layout.scratch_bytes <= most) return layout;
    }
  };
  // Each tile reads all of its windows, so tiles that are much shorter than those would take quadratic time.
  const auto reads_often = [&](const TileShape& shape) {
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t covered = shape.axes[axis].outputs * plan.axes[axis].stride,
                    window = shape.axes[axis].taps.size();
      const int64_t tiles = ceil_div(plan.axes[axis].outputs, shape.axes[axis].outputs);
      if (std::min(tiles, window / covered) > tuning::kMostRereads) return true;
    }
    return false;
  };
  for (int64_t most = kScratchBudget;; most *= 2) {
    SeparableLayout layout = within(most);
    if (layout.scratch_bytes < most / 2 || most >= plan.input.bytes() || !reads_often(layout.shape))
      return layout;
  }
}

SeparableLayout::SeparableLayout(const PoolPlan& plan, const Reduction& r, int64_t budget)
    : shape(plan, r, budget),
      row_pass(row_pass_for(plan, r, shape, 0)),
      last_row_pass(row_pass_for(plan, r, shape, shape.axes[kWidth].chunks() - 1)) {
  const auto& [depth, height, width] = plan.axes;
  const AxisCut& columns = shape.axes[kWidth];
  const int64_t vector = r.vector_bytes(), pixel = shape.channels * r.total_size;
  const int64_t tile_slices = shape.planes * shape.axes[kDepth].outputs,
                slice_rows = shape.axes[kHeight].outputs;

  least_held = ceil_div(r.lanes, shape.channels);
  const int64_t positions = columns.positions(width), held = std::min(positions + 2 * least_held, width.size);
  const Margins margins = reach(width, columns.taps);
  const int64_t margin_bytes = (margins.before + margins.after) * pixel;
  unfolds_in_place =
      margin_bytes == 0 || (columns.chunks() == 1 &&
                            std::max(margins.before, margins.after) <= (columns.chunk - 1) * width.dilation &&
                            margin_bytes <= std::max<int64_t>(held * pixel / 4, 1024) &&
                            (width.border != Border::wrap || held == width.size));
  if (unfolds_in_place && margin_bytes > 0 && width.border == Border::wrap) least_held = width.size;

  const int64_t slack = std::max(row_pass.slack(), last_row_pass.slack());
  lead = unfolds_in_place ? round_up(margins.before * pixel, vector) : 0;
  const int64_t widest = std::max(unfolds_in_place ? held + margins.after : positions, columns.outputs);
  pitch = lead + round_up(widest * pixel + slack, vector);
  held_pitch = unfolds_in_place ? pitch : round_up(held * pixel, vector);

  const int64_t row_bytes = columns.outputs * pixel;
  const bool flattens = r.divisor && !has_one_divisor(height) && slice_rows == height.outputs &&
                        columns.outputs == width.outputs && row_bytes <= 8 * vector &&
                        slice_rows * row_bytes <= kFlatBytes && slice_rows * pitch <= 16 * kFlatBytes;
  group_rows = std::clamp(kGroupBytes * row_batching(plan) / pitch, flattens ? slice_rows : 1,
                          tile_slices * slice_rows);
  buffer_bytes = round_up(group_rows * pitch, 64);
  partial_bytes = round_up(tile_slices * slice_rows * row_bytes + vector, 64);

  ScratchLayout layout;
  const int64_t held_rows = std::min(shape.axes[kHeight].positions(height) + 2, height.size);
  slices =
      layout.add(shape.pools_depth ? tile_slices * held_rows * round_up(held * pixel, vector) + vector : 0);
  rows = layout.add(tile_slices * slice_rows * held_pitch + slack);
  unfolded = layout.add(unfolds_in_place ? 0 : buffer_bytes);
  buffers = layout.add(std::max(row_pass.buffers(), last_row_pass.buffers()) * buffer_bytes);
  totals = layout.add(flattens || shape.chunks() > 1 ? group_rows * row_bytes + vector : 0);
  results = {plan, r, group_rows, columns.outputs, shape.channels, flattens, layout};
  chunk_state =
      layout.add(shape.chunks() > 1 ? 2 * tile_slices * slice_rows * round_up(row_bytes, vector) : 0);
  scan_state = layout.add(kScanStateBytes);
  taps = layout.add(std::max(row_pass.most_taps(), last_row_pass.most_taps()) * sizeof(int64_t));
  scratch_bytes = layout.bytes;
}

}  // namespace pyacl::cpu::pool
