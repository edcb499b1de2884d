#include "cpu/targets.h"

namespace pyacl::cpu::PYACL_TARGET {

KernelTable<PoolPlan> pool_kernels() { return {}; }
KernelTable<ElementwisePlan> elementwise_kernels() { return {}; }

}  // namespace pyacl::cpu::PYACL_TARGET
