#include "cpu/vector/scale_real/tiling.h"

#include <algorithm>

#include "cpu/vector/scale_real/tile_shape.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int64_t kMaxBytes = 2 << 20;  // of all the scratch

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
