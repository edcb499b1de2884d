// The order of a scale's passes, and their fixed-point formats. Both depend on the spatial axes alone,
// so that no layout, channel count or back end changes a bit of the result.
#pragma once

#include <cmath>

#include "plan/scale/rules.h"

namespace pyacl {

// Whether every output is one element as it is.
inline bool only_picks(const AxisTaps& taps) {
  const auto is_one = [](double weight) { return weight == 1; };
  return taps.width == 1 && taps.outside.empty() &&
         std::all_of(taps.weights.begin(), taps.weights.end(), is_one);
}

// Lists `passes`. The depth comes first or last.
void order_passes(ScalePlan& plan, const PerAxis<ScaleAxis>& axes, ByteFormat format);

// Fills in the rest of `passes`, and `fraction_bits`.
void set_formats(ScalePlan& plan, ByteFormat format);

// Fills in the weights and the bias of a signal's pass, whose format is set.
void round_only_pass(ScalePlan& plan);

// What a pass of `bits` makes of a weight.
inline int64_t rounded_weight(double weight, int bits) {
  return int64_t(weight * double(int64_t{1} << bits) + std::copysign(0.5, weight));
}

// Gives an axis that only picks a pass before the others, which changes no value.
void add_picking_pass(ScalePlan& plan, int axis);

// Rounds the weights of a 2-D plan to two int16 digits, where they are few and small enough. Each digit's
// sums of 16-bit levels then fit int32. One digit would leave a faint pixel's colour several levels off.
void round_real_weights(ScalePlan& plan);

}  // namespace pyacl
