// The arithmetic that suits a plan.
#pragma once

#include <optional>

#include "cpu/pool/reduction.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

using pool::Care;

std::optional<pool::Reduction> extremum_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> integer_mean_reduction(const PoolPlan& plan);
std::optional<pool::Reduction> float_mean_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> double_mean_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> wide_mean_reduction(const PoolPlan& plan);
std::optional<pool::Reduction> converting_integer_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> converting_float_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> converting_wide_reduction(const PoolPlan& plan);

// The promised accuracy over half an ulp, less a few steps for finishing.
template <class Real>
constexpr int64_t kLongestChain = sizeof(Real) == 8 ? 880 : 160;

// What integer_mean_reduction gives for up to 256 bytes.
pool::Reduction byte_mean_reduction(DType dtype, const pool::Constants& constants);

// Those that do not depend on the policy.
pool::Constants constants_for(const PoolPlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET
