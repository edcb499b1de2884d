// The kernel tables that each instruction set provides. The sources under vector/ are compiled once
// per vector instruction set, in its namespace. Those under scalar/ accept every plan.
#pragma once

#include "cpu/arrays/byte_pattern.h"
#include "cpu/kernel.h"

namespace pyacl {
struct ConversionPlan;
struct ElementwisePlan;
struct PoolPlan;
struct ScalePlan;
struct SpreadPlan;
}  // namespace pyacl

#define PYACL_DECLARE_TABLES(target)                  \
  namespace pyacl::cpu::target {                      \
  KernelTable<PoolPlan> pool_kernels();               \
  KernelTable<ElementwisePlan> elementwise_kernels(); \
  KernelTable<ScalePlan> nearest_scale_kernels();     \
  KernelTable<ScalePlan> fixed_scale_kernels();       \
  KernelTable<ScalePlan> real_scale_kernels();        \
  KernelTable<ScalePlan> signal_scale_kernels();      \
  KernelTable<ScalePlan> staged_scale_kernels();      \
  KernelTable<SpreadPlan> spread_kernels();           \
  KernelTable<ConversionPlan> conversion_kernels();   \
  ByteLoops byte_loops();                             \
  }

PYACL_DECLARE_TABLES(scalar)
PYACL_DECLARE_TABLES(neon)
PYACL_DECLARE_TABLES(neon82)
PYACL_DECLARE_TABLES(avx2)
PYACL_DECLARE_TABLES(avx512)
