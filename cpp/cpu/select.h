// From a plan to the kernel that runs it on the active instruction set.
#pragma once

#include "cpu/arrays/byte_pattern.h"
#include "cpu/kernel.h"
#include "cpu/runtime/isa.h"
#include "plan/any_plan.h"
#include "plan/preprocess.h"

namespace pyacl::cpu {

// The kernel refers to `plan`, which must outlive it and is not empty.
std::unique_ptr<Kernel> configure(const PoolPlan& plan);
std::unique_ptr<Kernel> configure(const ScalePlan& plan);
std::unique_ptr<Kernel> configure(const ElementwisePlan& plan);
std::unique_ptr<Kernel> configure(const ConversionPlan& plan);
std::unique_ptr<Kernel> configure(const PadPlan& plan);
std::unique_ptr<Kernel> configure(const SpreadPlan& plan);
std::unique_ptr<Kernel> configure(const UnpoolPlan& plan);

inline std::unique_ptr<Kernel> configure(const AnyPlan& plan) {
  return plan.visit([](const auto& kind) { return configure(kind); });
}

// Such as "avx2_u8_pool_channels".
std::string kernel_name(Isa isa, DType dtype, const char* family);

ByteLoops byte_loops();

// Checks the data, then runs every unit on the thread pool.
void run(const Kernel& kernel, const Buffers& buffers);

// Every family in the active instruction set's tables, so that tests can show that they reach each.
std::vector<std::string> kernel_families();

}  // namespace pyacl::cpu
