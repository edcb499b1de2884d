#include "cpu/targets.h"

namespace pyacl::cpu::PYACL_TARGET {

KernelTable<ScalePlan> real_scale_kernels() { return {}; }

}  // namespace pyacl::cpu::PYACL_TARGET
