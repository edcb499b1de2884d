#include "cpu/scale/real/tiling.h"

#include <algorithm>

#include "cpu/scale/real/tile_shape.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int64_t kMaxBytes = 2 << 20;  // of all the scratch
constexpr int64_t kStripBytes = tuning::kL1Bytes,
                  kMaxStripBytes = tuning::kL2Bytes * 3 / 2;  // between two stages
constexpr int64_t kShortestRun = 512;                         // in bytes: memory streams badly in less

// The scratch of tiles with at most these sources and outputs per axis, and `inner` elements to a pixel.
class Scratch {
 public:
  Scratch(const ScalePlan& plan, const std::vector<Stage>& stages, const PerAxis<int64_t>& sources,
          const PerAxis<int64_t>& outputs, int64_t inner, int64_t planes = 1)
      : rooms(stages.size()), pixel_bytes_(inner * real_bytes(plan)), planes_(planes) {
    for (const Stage& stage : stages)
      if (stage.kind == StageKind::transpose)
        bytes = (sources[kWidth] + outputs[kWidth]) * inner * kCacheLine;
    // Backwards. Cutting along an axis that only a later stage scales repeats no work.
    PerAxis<int64_t> extent = outputs;
    PerAxis<bool> is_free{};
    for (size_t index = stages.size() - 1; index > 0; --index) {
      const Stage stage = stages[index];
      if (!stage.weighs()) {
        add_buffer(index, extent, {true, true, false}, kSmallBytes, rows_together(plan, stages[index - 1]));
        extent = outputs;
        continue;
      }
      for (int axis : {kDepth, kHeight, kWidth})
        if (stage.scales(axis)) extent[axis] = sources[axis];
      int64_t rows = 1;
      for (size_t earlier = 0; earlier <= index; ++earlier)
        rows = std::max(rows, rows_together(plan, stages[earlier]));
      add_buffer(index, extent, is_free, kStripBytes, rows);
      for (int axis : {kDepth, kHeight, kWidth})
        if (stage.scales(axis)) is_free[axis] = true, rooms[index].strip[axis] = outputs[axis];
    }
  }

  bool fits() const { return bytes <= kMaxBytes; }

  std::vector<StageRoom> rooms;
  int64_t bytes = 0;

 private:
  static int64_t rows_together(const ScalePlan& plan, Stage stage) {
    return stage.kind == StageKind::transpose ? kCacheLine / real_bytes(plan)
           : stage.kind == StageKind::shuffle ? kShuffledRows
                                              : 1;
  }

  int64_t bytes_of(const PerAxis<int64_t>& extent) const {
    return planes_ * extent[kDepth] * extent[kHeight] * scratch_stride(extent[kWidth] * pixel_bytes_);
  }

  // Cuts `extent` down to `wanted` bytes, but to less than `rows` rows or to short runs only if it is very
  // large.
  void add_buffer(size_t index, PerAxis<int64_t>& extent, const PerAxis<bool>& may_cut, int64_t wanted,
                  int64_t rows) {
    const auto cut = [&](int64_t most_bytes, const PerAxis<int64_t>& multiple) {
      for (int axis : {kDepth, kHeight, kWidth})
        while (may_cut[axis] && bytes_of(extent) > most_bytes && extent[axis] >= 2 * multiple[axis])
          extent[axis] = round_up(ceil_div(extent[axis], 2), multiple[axis]);
    };
    cut(wanted, {1, rows, ceil_div(4 * kShortestRun, pixel_bytes_)});
    cut(kCachedBytes * 2, {1, rows, ceil_div(kShortestRun, pixel_bytes_)});
    cut(kMaxStripBytes, {1, 1, 1});
    rooms[index] = {extent, bytes};
    // A shuffle may read a window from the last row, however short.
    bytes += round_up(bytes_of(extent) + kWidestWindowBytes, kCacheLine);
  }

  int64_t pixel_bytes_, planes_;
};

// Only lines can skip from one pixel's channels to the next one's.
bool may_split_channels(const std::vector<Stage>& stages) {
  const auto suits = [](Stage stage) {
    return stage.kind == StageKind::lines || stage.kind == StageKind::copy;
  };
  return std::all_of(stages.begin(), stages.end(), suits);
}

// Skipping fewer pixels than this costs more than it saves.
int64_t gap_of(const ScalePlan& plan, int axis) { return axis == kWidth ? 32 / plan.input.inner : 0; }

}  // namespace

bool can_tile(const ScalePlan& plan) {
  PerAxis<int64_t> sources;
  for (int axis : {kDepth, kHeight, kWidth}) sources[axis] = plan.axes[axis].width + gap_of(plan, axis);
  const auto fits = [&](bool may_fuse) {
    const std::vector<Stage> stages = stages_of(plan, may_fuse);
    const int64_t inner = may_split_channels(stages) ? 1 : plan.input.inner;
    return Scratch(plan, stages, sources, {1, 1, 1}, inner).fits();
  };
  return fits(false) && fits(true);
}

template <class Real>
Tiling<Real>::Tiling(const ScalePlan& plan, bool may_fuse)
    : stages(stages_of(plan, may_fuse)), channels(plan.input.inner) {
  const auto shape = [&] { return TileShape(plan, stages, channels); };
  PerAxis<int64_t> tile = shape().choose(), sources;
  const auto cut = [&] {
    sources = {};
    for (int axis : {kDepth, kHeight, kWidth}) {
      segments[axis] =
          cut_axis(plan.axes[axis], tile[axis], gap_of(plan, axis), stages.front().reads_in_place(axis));
      for (const Segment& segment : segments[axis]) sources[axis] = std::max(sources[axis], segment.sources);
    }
    return Scratch(plan, stages, sources, tile, channels);
  };
  Scratch scratch = cut();
  for (; !scratch.fits(); scratch = cut()) {
    int64_t& longest = *std::max_element(tile.begin(), tile.end());
    // Channels first, as tiles overlap on every other axis.
    if (may_split_channels(stages) && channels > (longest == 1 ? 1 : 4 * kLanes<Real>)) {
      channels =
          channels > 2 * kLanes<Real> ? round_up(ceil_div(channels, 2), kLanes<Real>) : ceil_div(channels, 2);
    } else if (longest == 1) {
      break;  // can_tile found room for as much
    } else {
      longest = ceil_div(longest, 2);
    }
  }
  if (tile[kDepth] == plan.output.size[kDepth] && tile[kHeight] == plan.output.size[kHeight]) {
    const int64_t small = int64_t(kSmallBytes / shape().output_bytes(tile));
    const int64_t with_enough_rows = kCacheLine / real_bytes(plan) / (tile[kDepth] * tile[kHeight]);
    const auto with_planes = [&] { return Scratch(plan, stages, sources, tile, channels, planes); };
    planes = std::clamp<int64_t>(std::max(small, with_enough_rows), 1, plan.output.outer);
    while (planes > 1 && !with_planes().fits()) planes /= 2;
    scratch = with_planes();
  }
  scratch_bytes = scratch.bytes;
  rooms = std::move(scratch.rooms);
  for (const ScalePass& pass : plan.passes)
    taps[pass.axis] = sparse_taps<Real>(plan, pass.axis, segments[pass.axis]);
}

template <class Real>
int64_t Tiling<Real>::table_bytes() const {
  size_t bytes = 0;
  for (int axis : {kDepth, kHeight, kWidth}) {
    bytes += (taps[axis].starts.size() + taps[axis].indices.size()) * (sizeof(int32_t) + sizeof(Real));
    for (const Segment& segment : segments[axis])
      bytes += sizeof segment + segment.runs.capacity() * sizeof(Run);
  }
  return int64_t(bytes);
}

template struct Tiling<float>;
template struct Tiling<double>;

}  // namespace pyacl::cpu::PYACL_TARGET::real
