// The input rows under one output row.
#pragma once

#include "cpu/pool/ranges.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

inline int64_t most_rows(const PoolPlan& plan) {
  return plan.axes[kDepth].most_reads() * plan.axes[kHeight].most_reads();
}

inline bool is_untouched(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.outputs == axis.size &&
         !axis.is_adaptive();
}

inline bool pools_planes(const PoolPlan& plan) {
  return std::all_of(plan.axes.begin(), plan.axes.end(), [](const WindowAxis& axis) {
    return axis.outputs == 1 && axis.kernel == axis.size && axis.before == 0 && axis.interior().size() == 1;
  });
}

// Whether a unit for each plane would leave threads idle.
inline bool has_few_large_planes(const PoolPlan& plan) {
  return plan.output.elements() / plan.output.inner < tuning::kFewPlanes &&
         plan.window_taps() * plan.input.inner * size_of(plan.input.dtype) > tuning::kLargePlaneBytes;
}

// The taps of a window that the window before it did not read.
inline int64_t fresh_reads(const WindowAxis& axis) {
  return axis.is_adaptive() ? axis.kernel : std::min(axis.kernel, axis.stride);
}

struct RowTaps {
  int64_t* offsets;  // in bytes from an image's first row; room for most_rows
  int64_t count = 0;
  int64_t divisor = 0;  // more than `count` where rows of a constant border count too

  // Rows are listed with the depth changing fastest, which puts the fresh ones last.
  void locate(const PoolPlan& plan, const View& input, int64_t depth, int64_t height) {
    const WindowAxis &slices = plan.axes[kDepth], &rows = plan.axes[kHeight];
    const Window d = slices.reads(depth), h = rows.reads(height);
    int64_t* next = offsets;
    for (int64_t i = 0; i < h.count; ++i) {
      const int64_t row = rows.source(h.start + i * rows.dilation) * input.row_stride;
      for (int64_t j = 0; j < d.count; ++j) {
        *next++ = row + slices.source(d.start + j * slices.dilation) * input.depth_stride;
      }
    }
    count = d.count * h.count;
    divisor = plan.border() == Border::constant ? slices.divisor(depth) * rows.divisor(height) : count;
  }
};

// What the taps on a constant border add to a window.
class BorderTotal {
 public:
  BorderTotal(const PoolPlan& plan, const Reduction& reduction)
      : repeat_(reduction.repeat), neutral_(reduction.neutral), tap_(neutral_) {
    if (plan.border() != Border::constant) return;
    const std::array<Element, 2> totals = reduction.totals_of(plan.border_value);
    tap_ = totals[0];
    is_neutral_ = totals[0].bits == neutral_.bits && totals[1].bits == neutral_.bits;
  }

  bool is_neutral() const { return is_neutral_; }
  Element operator()(int64_t taps) const {
    return taps == 0 || is_neutral() ? neutral_ : repeat_(tap_, taps);
  }

 private:
  Element (*repeat_)(Element, int64_t);
  Element neutral_, tap_;
  bool is_neutral_ = true;
};

}  // namespace pyacl::cpu::pool
