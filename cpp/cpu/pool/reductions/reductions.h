// The arithmetic that suits a plan.
#pragma once

#include <optional>

#include "cpu/pool/retry.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

using pool::Care;

// Nothing for the statistics that have kernels of their own, and where only the scalar kernel is careful
// enough.
std::optional<pool::Reduction> reduction_for(const PoolPlan& plan, Care care);

// A row of the kernel table: a geometry with the plan's reduction.
template <pool::Geometry geometry>
KernelPtr reducing(const PoolPlan& plan) {
  return pool::configure(plan, geometry, reduction_for);
}

std::optional<pool::Reduction> extremum_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> integer_mean_reduction(const PoolPlan& plan);
std::optional<pool::Reduction> float_mean_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> double_mean_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> wide_mean_reduction(const PoolPlan& plan);
std::optional<pool::Reduction> converting_integer_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> converting_float_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> converting_wide_reduction(const PoolPlan& plan);
std::optional<pool::Reduction> scaled_sum_reduction(const PoolPlan& plan);

// The promised accuracy over half an ulp, less a few steps for finishing.
template <class Real>
constexpr int64_t kLongestChain = sizeof(Real) == 8 ? 880 : 160;

// What integer_mean_reduction gives for up to 256 bytes.
pool::Reduction byte_mean_reduction(const PoolPlan& plan, const pool::Constants& constants);

// The constants that every policy shares.
pool::Constants constants_for(const PoolPlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET
