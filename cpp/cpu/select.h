// From a plan to the kernel that runs it on the active instruction set.
#pragma once

#include "cpu/kernel_table.h"

namespace pyacl::cpu {

// The kernel refers to `plan`, which must outlive it and is not empty.
template <class PlanType>
KernelPtr configure(const PlanType& plan);

inline KernelPtr configure(const AnyPlan& plan) {
  return plan.visit([](const auto& kind) { return configure(kind); });
}

// A plan that a wrapper derives from its own, with its kernel.
template <class PlanType>
struct Wrapped {
  const PlanType plan;
  const KernelPtr kernel = configure(plan);

  explicit Wrapped(PlanType derived) : plan(std::move(derived)) {}

  double nanoseconds() const { return double(kernel->units) * kernel->unit_nanoseconds; }
  int64_t table_bytes() const { return plan.table_bytes() + kernel->table_bytes(); }
};

ByteLoops byte_loops();

// Checks the data, then runs every unit on the thread pool.
void run(const Kernel& kernel, const Buffers& buffers);

// The rest is for tests and benchmarks.

// The rows that the active instruction set has.
std::vector<KernelRow> kernel_rows();

// Turns these rows off for kernels configured from now on, and all others on. Each must be Role::special.
void disable_kernels(const std::vector<std::string>& names);

// The rows that were chosen since the last call, on any thread, in the table's order.
std::vector<std::string> take_chosen_kernels();

}  // namespace pyacl::cpu
