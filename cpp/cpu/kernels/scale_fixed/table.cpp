#include "cpu/targets.h"

namespace pyacl::cpu::PYACL_TARGET {

KernelTable<ScalePlan> fixed_scale_kernels() { return {}; }

}  // namespace pyacl::cpu::PYACL_TARGET
