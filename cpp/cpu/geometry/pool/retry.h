// Quick arithmetic first, and careful arithmetic where that goes wrong.
#pragma once

#include <optional>

#include "cpu/geometry/pool/geometries.h"
#include "cpu/runtime/float_state.h"

namespace pyacl::cpu::pool {

// Those of the floating-point `flags` that `work()` raises on this thread.
template <class Work>
uint64_t flags_raised_by(uint64_t flags, const Work& work) {
  if (const uint64_t before = float_flags(); before & flags) set_float_flags(before & ~flags);
  work();
  return float_flags() & flags;
}

// The geometry's kernel, or null. If its arithmetic is quick, what raises a flag is done again with care.
std::unique_ptr<Kernel> configure(const PoolPlan& plan, Geometry geometry,
                                  std::optional<Reduction> (*reduction_for)(const PoolPlan&, Care));

}  // namespace pyacl::cpu::pool
