// The order of a scale's passes, and their fixed-point formats. Both depend on the spatial axes alone,
// so that no layout, channel count or back end changes a bit of the result.
#pragma once

#include "plan/scale/rules.h"

namespace pyacl {

// Whether every output is one element as it is.
inline bool only_picks(const AxisTaps& taps) { return taps.width == 1 && taps.outside.empty(); }

// Lists `passes`. The depth comes first or last.
void order_passes(ScalePlan& plan, const PerAxis<ScaleAxis>& axes, ByteFormat format);

// Fills in the rest of `passes`, and `fraction_bits`.
void set_formats(ScalePlan& plan, ByteFormat format);

}  // namespace pyacl
