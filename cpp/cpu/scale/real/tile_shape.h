// How many outputs a tile of a floating-point scale has on each axis.
#pragma once

#include <numeric>

#include "cpu/common/shuffle_table.h"
#include "cpu/scale/real/stages.h"

namespace pyacl::cpu::PYACL_TARGET::real {

constexpr int64_t kRowBytes = tuning::kL1Bytes;        // of a tile at most; memory streams best in long rows
constexpr int64_t kSmallBytes = tuning::kL1Bytes / 2;  // tiles grow to this size at least
constexpr int64_t kCachedBytes =
    tuning::kL2Bytes * 3 / 8;           // and past this size only to keep their overlap down
constexpr int64_t kMaxRows = 64;        // of a tile
constexpr int64_t kSlicesTogether = 4;  // of a tile, where they share most of their taps
constexpr int64_t kWantedBands = 16;    // for the threads to share, unless that leaves each little to do

class TileShape {
 public:
  // A pixel in scratch has `inner` elements.
  TileShape(const ScalePlan& plan, const std::vector<Stage>& stages, int64_t inner)
      : plan_(plan),
        stages_(stages),
        inner_(inner),
        reach_{Reach(plan.axes[kDepth]), Reach(plan.axes[kHeight]), Reach(plan.axes[kWidth])} {}

  PerAxis<int64_t> choose() const {
    const PerAxis<int64_t>& whole = plan_.output.size;
    const double pixel_bytes = double(inner_ * real_bytes(plan_));
    PerAxis<int64_t> tile{1, 1, int64_t(kRowBytes / (pixel_bytes * std::max(1.0, reach_[kWidth].step)))};
    for (int axis : {kWidth, kHeight, kDepth}) {
      const int64_t useful = std::max({tile[axis], least(axis, 8), axis == kHeight ? rows_together() : 1});
      tile[axis] = std::min(axis == kHeight ? std::min(useful, kMaxRows) : useful, whole[axis]);
      while (axis != kWidth && tile[axis] < whole[axis] && bytes(tile) < kSmallBytes &&
             output_bytes(tile) < 8 * kSmallBytes)
        tile[axis] = std::min(2 * tile[axis], whole[axis]);
    }
    for (int axis : {kDepth, kWidth, kHeight})
      while (bytes(tile) > kCachedBytes && tile[axis] >= 2 * std::max(least(axis, 4), shortest(axis)))
        tile[axis] = ceil_div(tile[axis], 2);
    // The steeper the height shrinks, the less it matters that the pass along rows gets too few of them.
    const int64_t fewest = std::max(least(kHeight, 4), int64_t(16 / std::max(1.0, reach_[kHeight].step / 8)));
    while (tile[kHeight] >= 2 * fewest && bands(tile) < kWantedBands &&
           plan_.input.bytes() + plan_.output.bytes() > 4 * bands(tile) * kCachedBytes)
      tile[kHeight] = ceil_div(tile[kHeight], 2);
    tile[kWidth] = ceil_div(whole[kWidth], ceil_div(whole[kWidth], tile[kWidth]));
    // Whole cache lines, and for a last pass over long lines, whole blocks.
    const int64_t block = stages_.back().axis == kHeight ? kBlockVectors * lanes(plan_) : kCacheLine / 2;
    const int64_t multiple = block / std::gcd(block, inner_);
    if (tile[kWidth] > multiple) tile[kWidth] = std::min(round_up(tile[kWidth], multiple), whole[kWidth]);
    return tile;
  }

  double output_bytes(const PerAxis<int64_t>& tile) const {
    return std::max(bytes(tile), block_bytes({double(tile[0]), double(tile[1]), double(tile[2])}));
  }

 private:
  int64_t bands(const PerAxis<int64_t>& tile) const {
    const Tensor& output = plan_.output;
    return output.outer * ceil_div(output.size[kDepth], tile[kDepth]) *
           ceil_div(output.size[kHeight], tile[kHeight]);
  }

  double block_bytes(const PerAxis<double>& extent) const {
    const int64_t row = int64_t(extent[kWidth]) * inner_ * real_bytes(plan_);
    return extent[kDepth] * extent[kHeight] * double(scratch_stride(row));
  }

  // The most that lies between two stages.
  double bytes(const PerAxis<int64_t>& tile) const {
    PerAxis<double> extent;
    for (int axis : {kDepth, kHeight, kWidth}) extent[axis] = reach_[axis].sources(tile[axis]);
    double most = 0;
    for (size_t i = 0; i + 1 < stages_.size(); ++i) {
      if (stages_[i].weighs()) extent[stages_[i].axis] = double(tile[stages_[i].axis]);
      most = std::max(most, block_bytes(extent));
    }
    return most;
  }

  // Tiles repeat the earlier stages where they overlap.
  int64_t least(int axis, double parts) const {
    if (stages_.front().reads_in_place(axis)) {
      // Slices that many outputs read, as a spline's, come from memory once for a few of them.
      const Reach& reach = reach_[axis];
      return axis == kDepth && reach.width > 8 * std::max(1.0, reach.step) ? kSlicesTogether : 1;
    }
    return std::max<int64_t>(1, reach_[axis].outputs_to_dwarf_overlap(parts));
  }

  int64_t shortest(int axis) const {
    return axis == kWidth ? ceil_div(512, inner_) : axis == kHeight ? rows_together() : 1;
  }

  int64_t rows_together() const {
    const auto transposes = [](Stage stage) { return stage.kind == StageKind::transpose; };
    const auto scales_depth = [](Stage stage) { return stage.axis == kDepth; };
    if (std::any_of(stages_.begin(), stages_.end(), transposes)) return kCacheLine / real_bytes(plan_);
    if (stages_.back().kind == StageKind::bilinear) return kMaxRows;
    if (std::any_of(stages_.begin(), stages_.end(), scales_depth)) return kShuffledRows;
    // Rows that share many taps pay for narrower tiles, as the pass along them overlaps least in tall ones.
    return stages_.back().axis == kHeight ? kMaxRows
           : reach_[kHeight].width > 4    ? kMaxRows / 2
                                          : 2 * kShuffledRows;
  }

  const ScalePlan& plan_;
  const std::vector<Stage>& stages_;
  int64_t inner_;
  PerAxis<Reach> reach_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
