// Scale with missing values.
#pragma once

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::real {

std::unique_ptr<Kernel> configure_present(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::real
