// For each kind of plan, the ways to run it. The plan, the storage and the device outlive the candidates.
#pragma once

#include "gpu/recipe.h"
#include "plan/any_plan.h"

namespace pyacl::gpu {

// What all of a plan's recipes are made for.
struct Target {
  const Storage& storage;
  const DeviceInfo& device;
  Tier tier;
};

std::vector<Candidate> candidates(const ElementwisePlan& plan, Target target);
std::vector<Candidate> candidates(const PadPlan& plan, Target target);
std::vector<Candidate> candidates(const PoolPlan& plan, Target target);
std::vector<Candidate> candidates(const ScalePlan& plan, Target target);

// The plan with a table in place of a signal's rule, unless the device can follow that.
std::shared_ptr<const AnyPlan> with_needed_tables(std::shared_ptr<const AnyPlan> plan,
                                                  const DeviceInfo& device);

// These two take only dense arrays.
std::vector<Candidate> candidates(const MaxBackwardPlan& plan, Target target);
std::vector<Candidate> candidates(const UnpoolPlan& plan, Target target);

}  // namespace pyacl::gpu
