// Most ratios that users choose have weights that are small fractions. As whole numbers, they sum exactly.
#pragma once

#include "plan/scale.h"

namespace pyacl {

using AxisWeights = PerAxis<std::vector<double>>;

// Each output's weights on each axis times their common denominator. Nothing if the denominators of an
// output could multiply to more than `most`.
std::optional<AxisWeights> whole_weights(const ScalePlan& plan, double most);

}  // namespace pyacl
