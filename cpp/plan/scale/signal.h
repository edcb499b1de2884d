// Signals: scales of one long axis with few channels, whose plans keep a rule in place of a table.
#pragma once

#include "plan/scale/rules.h"

namespace pyacl {

// The taps of `axis` by rule, if they have one and are worth it. The other axes must stay as they are.
std::optional<AxisTaps> signal_taps(const ScaleOptions& options, const ScaleAxis& axis, const Tensor& input,
                                    bool skips_missing);

// The same taps, with a row of the table for every output.
AxisTaps tabulated(const AxisTaps& taps);

}  // namespace pyacl
