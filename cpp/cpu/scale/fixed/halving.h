// Exact halving of uint8 images of up to four channels, where each output is a mean of four pixels.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

bool halves(const ScalePlan& plan);
std::unique_ptr<Kernel> configure_halving(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
