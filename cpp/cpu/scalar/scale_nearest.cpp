#include "cpu/targets.h"

namespace pyacl::cpu::scalar {

KernelTable<ScalePlan> nearest_scale_kernels() { return {}; }

}  // namespace pyacl::cpu::scalar
