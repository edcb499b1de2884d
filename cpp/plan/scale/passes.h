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

bool is_identity(const AxisTaps& taps);

// Lists `passes`. The depth comes first or last.
void order_passes(ScalePlan& plan, const PerAxis<ScaleAxis>& axes, ByteFormat format);

// Fills in the rest of `passes`, and `fraction_bits`.
void set_formats(ScalePlan& plan, ByteFormat format);

// Gives `pass` the format of a signal's, and the weights and the bias of some `rows` of its taps.
void round_signal_weights(const ScalePlan& signal, const AxisTaps& rows, ScalePass& pass);

// The largest sum of an output's |weight|, and at least 1.
double gain_of(const AxisTaps& taps);

// Gives an axis that only picks a pass before the others, which changes no value.
void add_picking_pass(ScalePlan& plan, int axis);

// Rounds the weights of a 2-D plan to two int16 digits, where they are few and small enough. Each digit's
// sums of 16-bit levels then fit int32. One digit would leave a faint pixel's colour several levels off.
void round_real_weights(ScalePlan& plan);

}  // namespace pyacl
