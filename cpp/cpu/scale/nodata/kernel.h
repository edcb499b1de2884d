// Scale with missing values: each output is the weighted mean of its present taps.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::present {

std::unique_ptr<Kernel> configure(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::present
