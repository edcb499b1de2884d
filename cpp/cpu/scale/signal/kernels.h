// The kernels for plans with a rule.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

std::unique_ptr<Kernel> configure_nearest(const ScalePlan& plan);
std::unique_ptr<Kernel> configure_weighted(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
