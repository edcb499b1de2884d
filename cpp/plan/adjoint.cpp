#include "plan/adjoint.h"

#include "plan/scale/passes.h"
#include "plan/scale/signal.h"

namespace pyacl {
namespace {

// `for_each_tap(output, body)` calls `body(index, weight)`. With `may_wrap`, outputs at both ends share
// indices.
template <class ForEachTap>
AxisTaps transposed_taps(int64_t size, int64_t outputs, bool may_wrap, const ForEachTap& for_each_tap) {
  // The outputs that read each index, counted from the start and from the middle.
  const int64_t middle = outputs / 2;
  std::vector<Range> readers(size, {outputs, 0}), around(may_wrap ? size : 0, {2 * outputs, 0});
  const auto include = [](Range& range, int64_t at) {
    range = {std::min(range.begin, at), std::max(range.end, at + 1)};
  };
  for (int64_t output = 0; output < outputs; ++output) {
    for_each_tap(output, [&](int64_t index, double) {
      include(readers[index], output);
      if (may_wrap) include(around[index], output < middle ? output + outputs : output);
    });
  }

  AxisTaps taps;
  taps.size = outputs;
  taps.outputs = size;
  taps.box = {0, double(outputs)};
  for (int64_t index = 0; index < size; ++index) {
    Range range = readers[index];
    if (range.size() <= 0) {  // it takes a constant border of 0
      taps.outside.resize(size);
      taps.outside[index] = 1;
      range.begin = index ? taps.first.back() : 0;
      range.end = range.begin + 1;
    } else if (may_wrap && around[index].size() < range.size()) {
      range = around[index];
      taps.wraps = true;
    }
    taps.first.push_back(int32_t(range.begin)), taps.count.push_back(int32_t(range.size()));
    taps.width = std::max(taps.width, taps.count.back());
  }
  check_table(12 * double(size) * taps.width, outputs, size);
  taps.weights.resize(size * taps.width);
  for (int64_t output = 0; output < outputs; ++output) {
    for_each_tap(output, [&](int64_t index, double weight) {
      const int64_t tap = output - taps.first[index];
      taps.weights[index * taps.width + (tap < 0 ? tap + outputs : tap)] += weight;
    });
  }
  return taps;
}

AxisTaps transposed_taps(const WindowAxis& axis, bool divides) {
  return transposed_taps(axis.size, axis.outputs, axis.border == Border::wrap,
                         [&](int64_t output, const auto& body) {
                           const Window reads = axis.reads(output);
                           const double weight = divides ? 1 / double(axis.divisor(output)) : 1;
                           for (int64_t k = 0; k < reads.count; ++k)
                             body(axis.source(reads.start + k * axis.dilation), weight);
                         });
}

Plan reversed(const Plan& plan, const Tensor& gradient) {
  if (!is_float(gradient.dtype) || gradient.size != plan.output.size)
    fail<ValueError>("a gradient must be floats in the shape of the result");
  Plan result{gradient, gradient};
  result.output.size = plan.input.size;
  check_tensor(result.output, "result");
  return result;
}

template <class Transpose>
ScalePlan weighted_sums(const Plan& forward, const Tensor& gradient, const Transpose& transpose) {
  ScalePlan plan;
  static_cast<Plan&>(plan) = reversed(forward, gradient);
  plan.working_dtype = gradient.dtype;
  PerAxis<ScaleAxis> axes;
  for (const int axis : {kDepth, kHeight, kWidth}) {
    const AxisTaps& taps = plan.axes[axis] = transpose(axis);
    axes[axis] = {taps.size, taps.outputs, taps.box, 0};
  }
  if (std::all_of(plan.axes.begin(), plan.axes.end(), only_picks)) {
    plan.arithmetic = Arithmetic::nearest;
    for (AxisTaps& taps : plan.axes) {
      taps.count = {};
      taps.weights = {};
    }
    return plan;
  }
  plan.arithmetic = Arithmetic::real;
  plan.is_mean = false;
  order_passes(plan, axes, ByteFormat::own);
  return plan;
}

}  // namespace

AxisTaps transposed_taps(const AxisTaps& taps) {
  return transposed_taps(taps.size, taps.outputs, taps.wraps, [&](int64_t output, const auto& body) {
    if (!taps.count.empty()) return taps.for_each_tap(output, body);
    if (taps.outside_of(output) == 0) body(taps.first[output], 1);
  });
}

ScalePlan plan_adjoint(const ScalePlan& given, const Tensor& gradient) {
  if (given.nodata || given.alpha_channels) fail<ValueError>("nodata and alpha have no gradient");
  ScalePlan plan = weighted_sums(given, gradient, [&](int axis) {
    const AxisTaps& taps = given.axes[axis];
    if (!taps.ruled.rule) return transposed_taps(taps);
    // An input's row of the table spans all the outputs that read it, and a border adds some far away.
    const double step = (taps.box.stop - taps.box.start) / double(taps.outputs);
    const double readers =
        double(taps.width + 2 * std::max(taps.margins.before, taps.margins.after)) / step + 2;
    if (!is_large_table(2 * double(taps.size) * readers, double(given.input.bytes())))
      return transposed_taps(tabulated(taps, {0, taps.outputs}));
    AxisTaps adjoint;
    adjoint.size = taps.outputs;
    adjoint.outputs = taps.size;
    adjoint.width = std::max(taps.width, 2);
    adjoint.box = {0, double(taps.outputs)};
    adjoint.ruled = taps.ruled;
    adjoint.ruled.is_adjoint = true;
    return adjoint;
  });
  if (plan.signal_axis() != ScalePlan::kNoSignalAxis && size_of(gradient.dtype) == 2)
    plan.working_dtype = DType::f32;
  return plan;
}

ScalePlan plan_adjoint(const PadPlan& plan, const Tensor& gradient) {
  return weighted_sums(plan, gradient, [&](int axis) { return transposed_taps(plan.axes[axis], false); });
}

ScalePlan plan_adjoint(const PoolPlan& plan, const Tensor& gradient) {
  if (plan.statistic != Statistic::mean || plan.squares || plan.nodata)
    fail<ValueError>("only sums and averages are linear");
  return weighted_sums(plan, gradient,
                       [&](int axis) { return transposed_taps(plan.axes[axis], !plan.adds); });
}

MaxBackwardPlan plan_max_backward(const PoolPlan& plan, const Tensor& gradient) {
  if (!plan.with_indices()) fail<ValueError>("the gradient of an extreme needs its indices");
  MaxBackwardPlan backward{{reversed(plan, gradient)}, plan.axes, plan.index_steps};
  backward.index_use = IndexUse::read;
  backward.index_dtype = plan.index_dtype;
  return backward;
}

}  // namespace pyacl
