// The order of a scale's passes, and their fixed-point formats.
#pragma once

#include "plan/scale.h"

namespace pyacl {

// Sets `passes` and `fraction_bits` from the rest of `plan`. They depend on the spatial axes alone, so
// that no layout, channel count or back end changes a bit of the result.
void plan_passes(ScalePlan& plan, Like like);

// Whether every output is one element as it is.
bool only_picks(const AxisTaps& taps);

}  // namespace pyacl
