// The arithmetic that suits a plan.
#pragma once

#include <optional>

#include "cpu/geometry/pool/reduction.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

using pool::Care;

std::optional<pool::Reduction> extremum_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> integer_mean_reduction(const PoolPlan& plan);
std::optional<pool::Reduction> float_mean_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> double_mean_reduction(const PoolPlan& plan, Care care);
std::optional<pool::Reduction> wide_mean_reduction(const PoolPlan& plan);

// Those that do not depend on the policy.
pool::Constants constants_for(const PoolPlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET
