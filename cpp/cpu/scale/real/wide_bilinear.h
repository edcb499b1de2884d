// Two-dimensional scale of wide pixels with at most two taps per axis, straight from input to output.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::real {

bool suits_wide_bilinear(const ScalePlan& plan);
std::unique_ptr<Kernel> configure_wide_bilinear(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::real
