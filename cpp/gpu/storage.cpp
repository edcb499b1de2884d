#include "gpu/storage.h"

#include <numeric>

namespace pyacl::gpu {
namespace {

constexpr int64_t kWidestAlignment = 256;

// Axes of one element get the steps of a dense array, so that arrays that lie alike compare equal.
Strides strides_of(std::vector<Run> runs, int64_t origin) {
  for (size_t i = runs.size(); i-- > 0;)
    if (runs[i].count == 1) runs[i].step = i + 1 < runs.size() ? runs[i + 1].step * runs[i + 1].count : 1;
  const Run slow = runs[0], fast = runs[1];
  const bool is_one_axis = fast.count == 1 || slow.step == fast.step * fast.count;
  return {origin,
          is_one_axis ? 1 : fast.count,
          is_one_axis && fast.count > 1 ? fast.step : slow.step,
          is_one_axis ? 0 : fast.step,
          {runs[2].step, runs[3].step, runs[4].step},
          runs[5].step};
}

// With the second outer axis just before `middle_axis`.
std::vector<Run> dense_runs(const Tensor& tensor, int64_t middle, int middle_axis) {
  std::vector<Run> runs = {{tensor.outer / middle, 0}, {middle, 0}, {}, {}, {}, {tensor.inner, 1}};
  int64_t step = tensor.inner;
  for (const int axis : {kWidth, kHeight, kDepth}) {
    runs[2 + axis] = {tensor.size[axis], step};
    step *= tensor.size[axis];
    if (axis == middle_axis) runs[1].step = step, step *= middle;
  }
  runs[0].step = step;
  return runs;
}

}  // namespace

Strides Strides::dense(const Tensor& tensor) { return strides_of(dense_runs(tensor, 1, kDepth), 0); }

bool Strides::is_dense(const Tensor& tensor) const {
  const Strides packed = dense(tensor);
  return origin == 0 && middle == 1 && slow == packed.slow && spatial == packed.spatial && channel == 1;
}

int64_t Strides::reach(const Tensor& tensor) const {
  int64_t sum = origin + (tensor.outer / middle - 1) * std::abs(slow) + (middle - 1) * std::abs(fast) +
                tensor.inner * std::abs(channel);
  for (const int axis : {kDepth, kHeight, kWidth}) sum += (tensor.size[axis] - 1) * std::abs(spatial[axis]);
  return sum;
}

int64_t Strides::row_alignment(const Tensor& tensor) const {
  int64_t common = std::gcd(std::gcd(kWidestAlignment, origin), fast);
  if (tensor.outer > 1) common = std::gcd(common, slow);
  for (const int axis : {kDepth, kHeight})
    if (tensor.size[axis] > 1) common = std::gcd(common, spatial[axis]);
  return common;
}

int64_t Strides::pixel_alignment(const Tensor& tensor) const {
  return std::gcd(row_alignment(tensor), spatial[kWidth]);
}

Strides Storage::of_input(const Tensor& input) const {
  return strides_of(runs.empty() ? dense_runs(input, 1, kDepth) : runs, origin);
}

Strides Storage::of_output(const Tensor& output) const {
  return strides_of(dense_runs(output, middle(), middle_axis), 0);
}

Storage Storage::of_copy(const Tensor& input) const {
  return {dense_runs(input, middle(), kDepth), 0, middle_axis};
}

Range Storage::input_span(const Tensor& input) const {
  if (runs.empty()) return {0, input.bytes()};
  Range span{origin, origin + 1};
  for (const Run run : runs) (run.step < 0 ? span.begin : span.end) += (run.count - 1) * run.step;
  return {std::min<int64_t>(span.begin, 0) * size_of(input.dtype), span.end * size_of(input.dtype)};
}

}  // namespace pyacl::gpu
