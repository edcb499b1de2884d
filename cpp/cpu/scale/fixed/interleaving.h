// The 8-bit scale of many small images, whose rows are too short for vectors.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

bool interleaving_pays(const ScalePlan& plan);
std::unique_ptr<Kernel> configure_interleaving(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
