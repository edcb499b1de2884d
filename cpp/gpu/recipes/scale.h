// Scale with weights, as a part of a recipe.
#pragma once

#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {

// The best first.
std::vector<Stage> weighted_stages(const ScalePasses& passes, Target target);

// Defines what cl/scale_direct.cl and cl/scale_wide.cl read of the arrays and the passes.
void define_whole_scale(Source& source, Recipe& recipe, const ScalePasses& passes, const Storage& storage);

// Nothing unless the plan has one pass, to too few outputs to fill the device. No tier has another way then,
// as teams sum in an order of their own.
std::optional<Stage> team_stage(ScalePasses passes, Target target);

std::vector<Stage> voting_stages(const ScalePlan& plan, Target target);

}  // namespace pyacl::gpu
