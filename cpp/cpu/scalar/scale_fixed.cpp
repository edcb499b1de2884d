#include "cpu/targets.h"

namespace pyacl::cpu::scalar {

KernelTable<ScalePlan> fixed_scale_kernels() { return {}; }

}  // namespace pyacl::cpu::scalar
