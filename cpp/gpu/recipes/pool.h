// What pooling's families of kernels share.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// The plan's windows and reduction, followed by `files`. `items` bounds the work-items.
Source pool_source(const PoolPlan& plan, const std::vector<const char*>& files, Tier tier, bool knows_windows,
                   int64_t items, const DeviceInfo& device);

// Whether a family's program may have the windows' sides compiled in, and whether they then stay the same for
// inputs of other sizes.
bool are_short(const PerAxis<WindowAxis>& axes);
bool are_settings(const PerAxis<WindowAxis>& axes);

// Defines what cl/window.cl reads, but for the shapes.
void define_windows(Source& source, const PerAxis<WindowAxis>& axes, const PerAxis<int64_t>& index_steps,
                    DType index_dtype, bool are_known);

// The most taps of a window that read the input.
inline int64_t most_reads(const PoolPlan& plan) {
  return plan.axes[kDepth].most_reads() * plan.axes[kHeight].most_reads() * plan.axes[kWidth].most_reads();
}

// Such as "u8_pool_max_tiles_4x2".
std::string pool_name(const PoolPlan& plan, const char* family, const std::vector<int64_t>& shape);

std::vector<Candidate> tile_candidates(const PoolPlan& plan, const DeviceInfo& device, Tier tier);
Recipe team_recipe(const PoolPlan& plan, const DeviceInfo& device, Tier tier);

}  // namespace pyacl::gpu
