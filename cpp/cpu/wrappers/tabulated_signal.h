// A signal, by way of the table that its rule stands for.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu {

std::unique_ptr<Kernel> tabulated_signal(const ScalePlan& plan);

}  // namespace pyacl::cpu
