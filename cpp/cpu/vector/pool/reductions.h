// The arithmetic that suits a plan.
#pragma once

#include <optional>

#include "cpu/geometry/pool/reduction.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

// Quick arithmetic can go wrong on rare data or long windows, where the careful kind cannot.
enum class Care { quick, careful };

struct ChosenReduction : pool::Reduction {
  uint64_t doubtful_flags = 0;  // see Kernel
};

std::optional<ChosenReduction> extremum_reduction(const PoolPlan& plan, Care care);
std::optional<ChosenReduction> integer_mean_reduction(const PoolPlan& plan);
std::optional<ChosenReduction> float_mean_reduction(const PoolPlan& plan, Care care);
std::optional<ChosenReduction> double_mean_reduction(const PoolPlan& plan, Care care);

// Those that do not depend on the policy.
pool::Constants constants_for(const PoolPlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET
