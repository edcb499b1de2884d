// A scale whose plan is staged: its whole input is converted, scaled and converted again. Blocks keeps that
// small.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu {

std::unique_ptr<Kernel> staged_scale(const ScalePlan& plan);

}  // namespace pyacl::cpu
