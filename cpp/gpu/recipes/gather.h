// Scales whose outputs are single elements.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// The one weight of an adjoint whose outputs have a tap each, if all have the same.
std::optional<double> only_weight(const ScalePlan& plan);

// For a scale that is nearest or has only one weight. It may change the dtype, and have nodata.
std::vector<Stage> nearest_stages(const ScalePlan& plan, Target target);

}  // namespace pyacl::gpu
