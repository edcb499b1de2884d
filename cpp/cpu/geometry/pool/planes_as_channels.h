// Narrow planes leave most of a vector empty. Several at a time become the channels of one image instead.
#pragma once

#include <optional>

#include "cpu/kernel.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

// The plan for as many planes as go together, or nothing if the planes are too few, too wide or too large.
std::optional<PoolPlan> with_planes_as_channels(const PoolPlan& plan, int lanes);

// `together` is that plan. The kernel that `configure` makes for it takes no scratch of the caller's slot.
std::unique_ptr<Kernel> planes_as_channels_kernel(const PoolPlan& plan, const PoolPlan& together,
                                                  std::unique_ptr<Kernel> (*configure)(const PoolPlan&));

}  // namespace pyacl::cpu::pool
