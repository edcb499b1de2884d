// The way of a gradient back through a plan. Each element of the result gathers its terms in a fixed order.
#pragma once

#include "plan/pad.h"
#include "plan/pool.h"
#include "plan/scale.h"

namespace pyacl {

// Scale, pad, sums and averages are separable and linear, so their adjoints are scales with transposed
// tables. A long signal's keeps the rule instead. `gradient` has the spatial sizes of the plan's output, and
// floats.
ScalePlan plan_adjoint(const ScalePlan& plan, const Tensor& gradient);
ScalePlan plan_adjoint(const PadPlan& plan, const Tensor& gradient);
ScalePlan plan_adjoint(const PoolPlan& plan, const Tensor& gradient);

// The table whose outputs are the inputs of `taps`.
AxisTaps transposed_taps(const AxisTaps& taps);

// The adjoint of a maximum or a minimum, with the indices that it wrote. An output is the sum, from +0 and in
// the order of the windows, of the inputs whose windows it won. Halves add up in float32.
struct MaxBackwardPlan : WholeImagePlan {
  PerAxis<WindowAxis> axes;
  PerAxis<int64_t> index_steps;
};

MaxBackwardPlan plan_max_backward(const PoolPlan& plan, const Tensor& gradient);

}  // namespace pyacl
