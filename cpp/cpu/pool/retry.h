// Quick arithmetic first, and careful arithmetic where that goes wrong.
#pragma once

#include <atomic>
#include <optional>

#include "cpu/pool/geometries.h"
#include "cpu/runtime/float_state.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu::pool {

// Which of the floating-point `flags` `work()` raises on this thread.
template <class Work>
uint64_t flags_raised_by(uint64_t flags, const Work& work) {
  if (const uint64_t before = float_flags(); before & flags) set_float_flags(before & ~flags);
  work();
  return float_flags() & flags;
}

// Calls `work(i)` for each of `count` shares, on any threads. Those of `flags` that one raises are raised
// here.
template <class Work>
void share_out(int64_t count, double total_nanoseconds, uint64_t flags, const Work& work) {
  std::atomic<uint64_t> raised{0};
  parallel_for(count, total_nanoseconds / double(count), [&](Range range) {
    raised |= flags_raised_by(flags, [&] {
      for (int64_t i = range.begin; i < range.end; ++i) work(i);
    });
  });
  set_float_flags(float_flags() | raised);
}

// The geometry's kernel, or null. If its arithmetic is quick, what raises a flag is done again with care.
KernelPtr configure(const PoolPlan& plan, Geometry geometry,
                    std::optional<Reduction> (*reduction_for)(const PoolPlan&, Care));

}  // namespace pyacl::cpu::pool
