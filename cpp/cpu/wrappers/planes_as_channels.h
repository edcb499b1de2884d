// Narrow planes leave most of a vector empty. Several at a time become the channels of one image instead.
#pragma once

#include <optional>

#include "cpu/kernel.h"
#include "plan/pool.h"

namespace pyacl::cpu {

// How many planes go together, a multiple of `lanes`. It is 0 if they are too few or too large.
int64_t planes_together(const Plan& plan, int lanes);

// Whether a pooling's planes are narrow enough to gain by it.
bool has_narrow_planes(const PoolPlan& plan, int lanes);

// The plan for those planes, if there are any.
template <class PlanType>
std::optional<PlanType> with_planes_as_channels(const PlanType& plan, int lanes) {
  const int64_t planes = planes_together(plan, lanes);
  if (planes == 0) return std::nullopt;
  PlanType together = plan;
  together.carry(1, plan.input.inner * planes);
  return together;
}

// `kernel` runs `together`, which is that plan, and takes no scratch of the caller's slot.
std::unique_ptr<Kernel> planes_as_channels_kernel(const Plan& plan, std::shared_ptr<const Plan> together,
                                                  std::unique_ptr<Kernel> kernel);

template <class PlanType>
std::unique_ptr<Kernel> planes_as_channels_kernel(const PlanType& plan, const PlanType& together,
                                                  std::unique_ptr<Kernel> (*configure)(const PlanType&)) {
  const auto kept = std::make_shared<const PlanType>(together);
  return planes_as_channels_kernel(plan, kept, configure(*kept));
}

}  // namespace pyacl::cpu
