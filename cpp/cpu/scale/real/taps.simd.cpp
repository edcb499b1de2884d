#include "cpu/scale/real/taps.h"

#include <algorithm>

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

// What `outputs` read.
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

int64_t position_of(int64_t index, const std::vector<Run>& runs) {
  if (runs.empty()) return index;
  const auto after = [](int64_t wanted, const Run& run) { return wanted < run.begin; };
  const Run& run = std::upper_bound(runs.begin() + 1, runs.end(), index, after)[-1];
  return run.position + index - run.begin;
}

// For the two outputs that begin at starts[0] and starts[1].
uint8_t shared_taps(const int32_t* starts, const int32_t* indices) {
  const int32_t *const first = indices + starts[0], *const second = indices + starts[1],
                       *const end = indices + starts[2];
  if (second == end || std::max(second - first, end - second) > UINT8_MAX) return 0;
  const int32_t* const common = std::find(first, second, *second);
  if (common - first + 2 > kChunkTaps) return 0;  // the first two shared taps are weighed as one step
  return second - common <= end - second && std::equal(common, second, second) ? uint8_t(second - common) : 0;
}

// The sum of taps that all hold the largest value below 1, as the stages compute it.
template <class Real>
Real highest_sum(const Real* weights, int64_t count, double outside) {
  const Real value = std::nextafter(Real(1), Real(0));
  Real sum = Real(outside * value);
  ChunkSums<Real, 1> chunks;
  for (int64_t tap = 0; tap < count; ++tap) {
    sum = std::fma(value, weights[tap], sum);
    if ((tap + 1) % kChunkTaps == 0 || tap + 1 == count) chunks.add(&sum, tap / kChunkTaps, tap + 1 == count);
  }
  return sum;
}

// A sum with positive weights rises with each tap. So if the largest finite taps do not round up to infinity,
// none do.
template <class Real>
void keep_finite(Real* weights, int64_t count, double outside) {
  if (count == 0 || outside < 0 || *std::min_element(weights, weights + count) < 0) return;
  for (Real step = std::numeric_limits<Real>::epsilon() / 2; highest_sum(weights, count, outside) >= 1;) {
    Real& largest = *std::max_element(weights, weights + count);
    if (largest <= 2 * step) return;
    largest = std::min(largest - step, std::nextafter(largest, Real(0)));  // past 1, `step` rounds away
  }
}

}  // namespace

std::vector<Segment> cut_axis(const AxisTaps& taps, int64_t tile, int64_t gap, bool in_place) {
  std::vector<Segment> segments;
  std::vector<Range> reads;
  for (int64_t begin = 0; begin < taps.outputs; begin += tile) {
    const Range outputs{begin, std::min(begin + tile, taps.outputs)};
    segments.push_back(in_place ? Segment{outputs, {}, 0} : segment_of(taps, outputs, gap, reads));
  }
  return segments;
}

template <class Real>
SparseTaps<Real> sparse_taps(const ScalePlan& plan, int axis, const std::vector<Segment>& segments) {
  const AxisTaps& taps = plan.axes[axis];
  SparseTaps<Real> sparse{
      std::vector<int32_t>(taps.outputs + 1),    std::vector<int32_t>(taps.weights.size()),
      std::vector<uint8_t>(taps.outputs),        std::vector<Real>(taps.weights.size()),
      std::vector<Real>(taps.outputs, -Real(0)), Real(plan.border_value)};
  const bool may_overflow =
      plan.is_mean && is_float(plan.input.dtype) && size_of(plan.input.dtype) == sizeof(Real);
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
      if (i > segment.outputs.begin)
        sparse.shared[i - 1] = shared_taps(&sparse.starts[i - 1], sparse.indices.data());
      const double outside = taps.outside.empty() ? 0 : taps.outside[i];
      if (outside != 0) sparse.biases[i] = Real(outside * plan.border_value) + 0;
      if (may_overflow)
        keep_finite(sparse.weights.data() + sparse.starts[i], used - sparse.starts[i], outside);
    }
  }
  return sparse;
}

template SparseTaps<float> sparse_taps(const ScalePlan&, int, const std::vector<Segment>&);
template SparseTaps<double> sparse_taps(const ScalePlan&, int, const std::vector<Segment>&);

}  // namespace pyacl::cpu::PYACL_TARGET::real
