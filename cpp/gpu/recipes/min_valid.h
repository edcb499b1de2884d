// What a plan's MinValid adds after its results: see plan/min_valid.h and cl/min_valid.cl.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// `count` runs the plan's `counting`, on a dense copy of the input.
void add_min_valid(Recipe& recipe, Slot from, Slot to, const Plan& plan, const MinValid& min_valid,
                   const Stage& count, Target target);

}  // namespace pyacl::gpu
