#include "cpu/targets.h"

namespace pyacl::cpu::scalar {

KernelTable<ScalePlan> real_scale_kernels() { return {}; }

}  // namespace pyacl::cpu::scalar
