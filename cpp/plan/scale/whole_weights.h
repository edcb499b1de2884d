// Most ratios that users choose have weights that are small fractions. As whole numbers, they sum exactly.
#pragma once

#include "plan/scale.h"

namespace pyacl {

using AxisWeights = PerAxis<std::vector<double>>;

// Each output's weights on each axis times their common denominator. Nothing if the denominators of an
// output could multiply to more than `most`.
std::optional<AxisWeights> whole_weights(const ScalePlan& plan, double most);

// Makes a plan's weights the whole numbers of Arithmetic::votes. They are exact, and so are ties, unless an
// output's denominator is in the millions.
void count_in_votes(ScalePlan& plan);

// The way back, to weights that sum to 1.
void share_votes(AxisTaps& taps);

}  // namespace pyacl
