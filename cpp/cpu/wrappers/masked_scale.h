// A scale whose plan is masked: its values are scaled as if none were missing, and its mask beside them.
// Blocks keeps that small.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu {

std::unique_ptr<Kernel> masked_scale(const ScalePlan& plan);

}  // namespace pyacl::cpu
