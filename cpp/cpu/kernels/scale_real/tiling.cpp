#include "cpu/kernels/scale_real/tiling.h"

#include <algorithm>
#include <cmath>

#include "cpu/kernels/shuffle_table.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int64_t kRowBytes = 32 << 10;     // of a tile at most; memory streams best in long rows
constexpr int64_t kSmallBytes = 16 << 10;   // tiles grow to this size at least
constexpr int64_t kCachedBytes = 96 << 10;  // and past this size only to keep their overlap down
constexpr int64_t kMaxBytes = 2 << 20;      // of all the scratch
constexpr int64_t kMaxRows = 64;
constexpr int64_t kWantedBands = 16;  // for the threads to share, unless that leaves each little to do

int real_bytes(const ScalePlan& plan) { return plan.input.dtype == DType::f64 ? 8 : 4; }
int64_t lanes(const ScalePlan& plan) { return kVectorBytes / real_bytes(plan); }

// Roughly how an axis's outputs map to its input.
struct Reach {
  double step = 1, width = 1, size = 1;

  explicit Reach(const AxisTaps& taps) : width(taps.width), size(double(taps.size)) {
    const int64_t from = taps.outputs / 4, to = taps.outputs - 1 - from;  // clear of the borders
    const int64_t moved = taps.first[to] - taps.first[from];
    step = moved > 0 ? double(moved) / double(to - from) : size / double(taps.outputs);
  }

  double sources(int64_t outputs) const { return std::min(size, double(outputs - 1) * step + width); }

  // How many outputs a tile needs for its overlap with the next to be one part in `parts`.
  int64_t outputs_to_dwarf_overlap(double parts) const {
    return int64_t(std::ceil(parts * std::max(0.0, width - std::max(step, 1.0)) / step));
  }
};

// Whether the passes along rows and then columns suit StageKind::bilinear.
bool suits_bilinear(const ScalePlan& plan) {
  const auto suits = [](const AxisTaps& taps) { return taps.width == 2 && taps.outside.empty(); };
  return suits(plan.axes[kHeight]) && suits(plan.axes[kWidth]) &&
         kind_along_rows(plan) == StageKind::shuffle && plan.output.row_length() >= lanes(plan);
}

std::vector<Stage> passes_of(const ScalePlan& plan, bool may_fuse) {
  std::vector<Stage> stages;
  for (const ScalePass& pass : plan.passes)
    stages.push_back({pass.axis == kWidth ? kind_along_rows(plan) : StageKind::lines, pass.axis});
  // Unless the height shrinks first, the depth is cheapest on the input, where tiles need no overlap for it.
  // This rule reads only the plan's order, which a part shares.
  if (stages.front().axis == kWidth && stages.back().axis == kDepth)
    std::rotate(stages.begin(), stages.end() - 1, stages.end());
  const size_t count = stages.size();
  if (may_fuse && count > 1 && stages[count - 2].axis == kWidth && stages.back().axis == kHeight &&
      suits_bilinear(plan)) {
    stages.pop_back();
    stages.back().kind = StageKind::bilinear;
  }
  return stages;
}

// Only StageKind::lines converts as it reads, and only that and StageKind::bilinear as they write.
std::vector<Stage> stages_of(const ScalePlan& plan, bool may_fuse) {
  std::vector<Stage> stages = passes_of(plan, may_fuse);
  const bool converts = size_of(plan.input.dtype) != real_bytes(plan);
  const Stage copy{StageKind::copy, Stage::kNoAxis};
  const StageKind first = stages.front().kind, last = stages.back().kind;
  if (first == StageKind::transpose ||
      (first != StageKind::lines && (converts || plan.input.row_bytes() < kGroupBytes)))
    stages.insert(stages.begin(), copy);
  if (converts && (stages.size() == 1 || last == StageKind::shuffle || last == StageKind::transpose))
    stages.push_back(copy);
  return stages;
}

// Chooses a tile's outputs per axis.
class TileShape {
 public:
  TileShape(const ScalePlan& plan, const std::vector<Stage>& stages)
      : plan_(plan),
        stages_(stages),
        reach_{Reach(plan.axes[kDepth]), Reach(plan.axes[kHeight]), Reach(plan.axes[kWidth])} {}

  PerAxis<int64_t> choose() const {
    const PerAxis<int64_t>& whole = plan_.output.size;
    const double pixel_bytes = double(plan_.input.inner * real_bytes(plan_));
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
    const int64_t row = int64_t(extent[kWidth]) * plan_.input.inner * real_bytes(plan_);
    return extent[kDepth] * extent[kHeight] * double(scratch_stride(row));
  }

  // The most that lies between two stages.
  double bytes(const PerAxis<int64_t>& tile) const {
    PerAxis<double> extent;
    for (int axis : {kDepth, kHeight, kWidth}) extent[axis] = reach_[axis].sources(tile[axis]);
    double most = 0;
    for (size_t i = 0; i + 1 < stages_.size(); ++i) {
      if (stages_[i].kind != StageKind::copy) extent[stages_[i].axis] = double(tile[stages_[i].axis]);
      most = std::max(most, block_bytes(extent));
    }
    return most;
  }

  // Tiles repeat the earlier stages where they overlap.
  int64_t least(int axis, double parts) const {
    return stages_.front().scales(axis) ? 1
                                        : std::max<int64_t>(1, reach_[axis].outputs_to_dwarf_overlap(parts));
  }

  int64_t shortest(int axis) const {
    return axis == kWidth ? ceil_div(512, plan_.input.inner) : axis == kHeight ? rows_together() : 1;
  }

  int64_t rows_together() const {
    const auto transposes = [](Stage stage) { return stage.kind == StageKind::transpose; };
    return std::any_of(stages_.begin(), stages_.end(), transposes) ? kCacheLine / real_bytes(plan_)
           : stages_.back().kind == StageKind::bilinear            ? kMaxRows
                                                                   : kShuffledRows;
  }

  const ScalePlan& plan_;
  const std::vector<Stage>& stages_;
  PerAxis<Reach> reach_;
};

// What `outputs` read. Reads that are at most `gap` apart make one run.
Segment segment_of(const AxisTaps& taps, Range outputs, int64_t gap, std::vector<Range>& reads) {
  reads.clear();
  const auto add = [&](Range read) {
    if (reads.empty() || read.begin < reads.back().begin || read.begin > reads.back().end + gap)
      return reads.push_back(read);
    reads.back().end = std::max(reads.back().end, read.end);
  };
  for (int64_t i = outputs.begin; i < outputs.end; ++i) {
    const int64_t end = int64_t(taps.first[i]) + taps.count[i];
    add({taps.first[i], std::min(end, taps.size)});
    if (end > taps.size) add({0, end - taps.size});
  }
  std::sort(reads.begin(), reads.end(), [](Range a, Range b) { return a.begin < b.begin; });
  Segment segment{outputs, {}, 0};
  for (Range read : reads) {
    if (segment.runs.empty() || read.begin > segment.runs.back().begin + segment.runs.back().size + gap)
      segment.runs.push_back({read.begin, 0, segment.sources});
    Run& run = segment.runs.back();
    run.size = std::max(run.size, read.end - run.begin);
    segment.sources = run.position + run.size;
  }
  return segment;
}

std::vector<Segment> cut_axis(const AxisTaps& taps, int64_t tile, int64_t gap, bool in_place) {
  std::vector<Segment> segments;
  std::vector<Range> reads;
  for (int64_t begin = 0; begin < taps.outputs; begin += tile) {
    const Range outputs{begin, std::min(begin + tile, taps.outputs)};
    segments.push_back(in_place ? Segment{outputs, {}, 0} : segment_of(taps, outputs, gap, reads));
  }
  return segments;
}

int64_t position_of(int64_t index, const std::vector<Run>& runs) {
  if (runs.empty()) return index;
  const auto after = [](int64_t wanted, const Run& run) { return wanted < run.begin; };
  const Run& run = std::upper_bound(runs.begin() + 1, runs.end(), index, after)[-1];
  return run.position + index - run.begin;
}

template <class Real>
SparseTaps<Real> sparse_taps(const AxisTaps& taps, const std::vector<Segment>& segments,
                             double border_value) {
  SparseTaps<Real> sparse{std::vector<int32_t>(taps.outputs + 1), std::vector<int32_t>(taps.weights.size()),
                          std::vector<Real>(taps.weights.size()), std::vector<Real>(taps.outputs, -Real(0))};
  int32_t used = 0;
  for (const Segment& segment : segments) {
    for (int64_t i = segment.outputs.begin; i < segment.outputs.end; ++i) {
      for (int64_t k = 0; k < taps.count[i]; ++k) {
        const int64_t index = taps.first[i] + k;
        sparse.indices[used] =
            int32_t(position_of(index < taps.size ? index : index - taps.size, segment.runs));
        sparse.weights[used] = Real(taps.weights[i * taps.width + k]);
        used += sparse.weights[used] != 0;
      }
      sparse.starts[i + 1] = used;
      if (!taps.outside.empty() && taps.outside[i] != 0)
        sparse.biases[i] = Real(taps.outside[i] * border_value);
    }
  }
  return sparse;
}

// The scratch of tiles with at most these sources and outputs per axis.
struct Scratch {
  int64_t buffers, buffer = 0, transposed = 0;

  Scratch(const ScalePlan& plan, const std::vector<Stage>& stages, PerAxis<int64_t> extent,
          const PerAxis<int64_t>& outputs)
      : buffers(std::min<int64_t>(2, stages.size() - 1)) {
    const int64_t pixel_bytes = plan.input.inner * real_bytes(plan);
    for (const Stage& stage : stages) {
      if (stage.kind == StageKind::transpose)
        transposed = ((extent[kWidth] + outputs[kWidth]) * plan.input.inner + 2 * lanes(plan)) * kCacheLine;
      if (stage.kind != StageKind::copy) extent[stage.axis] = outputs[stage.axis];
      if (&stage == &stages.back()) break;
      buffer =
          std::max(buffer, extent[kDepth] * extent[kHeight] * scratch_stride(extent[kWidth] * pixel_bytes));
    }
  }

  int64_t total() const { return buffers * buffer + transposed; }
  bool fits() const { return total() <= kMaxBytes; }
};

// Skipping fewer pixels than this costs more than it saves.
int64_t gap_of(const ScalePlan& plan, int axis) { return axis == kWidth ? 32 / plan.input.inner : 0; }

}  // namespace

// Costs are in shuffles per vector of output.
StageKind kind_along_rows(const ScalePlan& plan) {
  const int64_t inner = plan.input.inner, group = kGroupBytes / real_bytes(plan);
  if (inner >= lanes(plan)) return StageKind::lines;
  const Reach reach(plan.axes[kWidth]);
  const int64_t pixels =
      inner % group == 0 ? 1 : ceil_div(group - 1, inner) + (group % inner != 0 || inner == 1);
  const double shuffles = reach.width * std::clamp(reach.step, 1.0, double(pixels));
  const double transposing = 1.2 * reach.step + reach.width + 2;
  const bool fits = reach.width <= kChunkTaps / 2 && plan.output.row_length() <= 1 << 16 &&
                    plan.input.row_bytes() <= kMaxExtent;
  return fits && shuffles <= transposing ? StageKind::shuffle : StageKind::transpose;
}

bool can_tile(const ScalePlan& plan) {
  PerAxis<int64_t> sources;
  for (int axis : {kDepth, kHeight, kWidth}) sources[axis] = plan.axes[axis].width + gap_of(plan, axis);
  const auto fits = [&](bool may_fuse) {
    return Scratch(plan, stages_of(plan, may_fuse), sources, {1, 1, 1}).fits();
  };
  return plan.input.inner <= kMaxBytes && fits(false) && fits(true);
}

template <class Real>
Tiling<Real>::Tiling(const ScalePlan& plan, bool may_fuse) : stages(stages_of(plan, may_fuse)) {
  const TileShape shape(plan, stages);
  PerAxis<int64_t> tile = shape.choose();
  const auto cut = [&] {
    PerAxis<int64_t> sources{};
    for (int axis : {kDepth, kHeight, kWidth}) {
      segments[axis] = cut_axis(plan.axes[axis], tile[axis], gap_of(plan, axis), stages.front().scales(axis));
      for (const Segment& segment : segments[axis]) sources[axis] = std::max(sources[axis], segment.sources);
    }
    return Scratch(plan, stages, sources, tile);
  };
  Scratch scratch = cut();
  for (; !scratch.fits(); scratch = cut()) {
    int64_t& longest = *std::max_element(tile.begin(), tile.end());
    longest = ceil_div(longest, 2);
  }
  if (tile == plan.output.size) {
    const int64_t small = int64_t(kSmallBytes / shape.output_bytes(tile));
    const int64_t with_enough_rows = kCacheLine / real_bytes(plan) / (tile[kDepth] * tile[kHeight]);
    const int64_t most = std::min(plan.output.outer, kMaxBytes / std::max<int64_t>(scratch.total(), 1));
    planes = std::clamp<int64_t>(std::max(small, with_enough_rows), 1, most);
  }
  scratch.buffer *= planes;
  scratch_bytes = scratch.total();
  buffer_offsets = {scratch.transposed, scratch.transposed + scratch.buffer};
  for (const ScalePass& pass : plan.passes)
    taps[pass.axis] = sparse_taps<Real>(plan.axes[pass.axis], segments[pass.axis], plan.border_value);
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
