#include "cpu/elementwise/elementwise.h"

#include <algorithm>

namespace pyacl::cpu {
namespace {

// Channels of fewer elements in a row get a table with an entry for each, unless that grows too large.
// The shortest run that is worth a call with one scale, the bounds of a table of scales, and a unit.
constexpr int64_t kLeastRun = 128, kMostEntries = 1 << 20, kLeastEntries = 1024, kUnitElements = 4096;

// A unit is a span of elements, which may pass from one row to the next.
class ElementwiseKernel : public Kernel {
 public:
  ElementwiseKernel(const ElementwisePlan& plan, ElementwiseRun run, double element_nanoseconds)
      : plan_(plan), run_(run) {
    const Tensor& input = plan.input;
    units = ceil_div(input.elements(), kUnitElements);
    unit_nanoseconds =
        (double(input.elements()) * element_nanoseconds + 5 * double(input.rows())) / double(units);
    if (plan.quants.size() == 1 || input.inner >= kLeastRun ||
        (input.inner > 1 && input.row_length() > kMostEntries))
      return;
    period_ = round_up(kLeastEntries, input.row_length());
    for (int64_t i = 0; int64_t(scales_.size()) < period_ + Quants::kSpare; ++i) {
      const Quant quant = plan.quants[i % plan.quants.size()];
      scales_.insert(scales_.end(), input.inner, quant.scale);
      zero_points_.insert(zero_points_.end(), input.inner, quant.zero_point);
    }
  }

  int64_t table_bytes() const override { return int64_t(scales_.size() * sizeof(Quant)); }

  void run(const Buffers& buffers, Range range) const override {
    const Tensor &input = plan_.input, &output = plan_.output;
    const bool is_dense = buffers.input.is_dense(input) && buffers.output.is_dense(output);
    const int64_t length = is_dense ? input.elements() : input.row_length();
    const int64_t end = std::min(range.end * kUnitElements, input.elements());
    for (int64_t i = range.begin * kUnitElements, row = i / length; i < end; i = ++row * length) {
      run_line(buffers.input.row<std::byte>(row, 0, 0), buffers.output.row<std::byte>(row, 0, 0),
               {i - row * length, std::min(end - row * length, length)});
    }
  }

 private:
  void run_line(const std::byte* input, std::byte* output, Range elements) const {
    const int64_t inner = plan_.input.inner, channels = plan_.input.size[kWidth];
    const int64_t run = period_ ? period_ : channels > 1 ? inner : elements.end;
    float scales[Quants::kSpare];
    int32_t zero_points[Quants::kSpare];
    for (int64_t i = elements.begin, count; i < elements.end; i += count) {
      const int64_t within = channels > 1 ? i % run : i;
      count = std::min(run - within, elements.end - i);
      if (!period_) {
        const Quant quant = plan_.quants[channels > 1 ? i / inner % channels : 0];
        std::fill_n(scales, Quants::kSpare, quant.scale),
            std::fill_n(zero_points, Quants::kSpare, quant.zero_point);
      }
      run_(plan_,
           period_ ? Quants{scales_.data(), zero_points_.data(), 1}.from(within)
                   : Quants{scales, zero_points, 0},
           input + i * size_of(plan_.input.dtype), output + i * size_of(plan_.output.dtype), count);
    }
  }

  const ElementwisePlan& plan_;
  ElementwiseRun run_;
  int64_t period_ = 0;  // of the tables, if there are any: some whole rows
  std::vector<float> scales_;
  std::vector<int32_t> zero_points_;
};

}  // namespace

KernelPtr elementwise_kernel(const ElementwisePlan& plan, ElementwiseRun run, double element_nanoseconds) {
  return std::make_unique<ElementwiseKernel>(plan, run, element_nanoseconds);
}

}  // namespace pyacl::cpu
