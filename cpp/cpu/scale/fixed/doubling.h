// Linear scale of uint8 to twice the height and width, with no multiplies to wait for. NEON only.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

bool doubles(const ScalePlan& plan);
std::unique_ptr<Kernel> configure_doubling(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
