// The geometries of vector pooling. Each returns null unless it can run a plan, and should.
#pragma once

#include "cpu/kernel.h"
#include "cpu/pool/reduction.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

// Outputs: a range of planes, of each spatial axis and of channels.
struct Box {
  Range planes;
  PerAxis<Range> ranges;
  Range channels;
};

// The flags that a run raises depend on its units and its data alone, never on what scratch memory held.
class BoxKernel : public Kernel {
 public:
  // What a unit writes, if there are several.
  virtual Box box(int64_t unit) const = 0;
};

using Geometry = std::unique_ptr<BoxKernel> (*)(const PoolPlan&, const Reduction&);

// Whole planes of one channel, or blocks of its rows, to one value each.
std::unique_ptr<BoxKernel> global_kernel(const PoolPlan& plan, const Reduction& reduction);

// Whole planes of many channels, with vectors over those.
std::unique_ptr<BoxKernel> global_channels_kernel(const PoolPlan& plan, const Reduction& reduction);

// Windows one apart along long rows whose pixels take 1, 2 or 4 lanes.
std::unique_ptr<BoxKernel> signal_kernel(const PoolPlan& plan, const Reduction& reduction);

// Small windows, straight from input to output, with vectors over channels.
std::unique_ptr<BoxKernel> channels_kernel(const PoolPlan& plan, const Reduction& reduction);

// Middling windows: down their columns and then along, with vectors over channels.
std::unique_ptr<BoxKernel> channel_passes_kernel(const PoolPlan& plan, const Reduction& reduction);

// Small windows that tile rows of few channels, straight from input to output. A unit is an output row.
std::unique_ptr<BoxKernel> blocks_kernel(const PoolPlan& plan, const Reduction& reduction);

// The commonest square windows over few channels, with every total in a register.
std::unique_ptr<BoxKernel> strips_kernel(const PoolPlan& plan, const Reduction& reduction);

// Large windows one apart whose totals are exact, each from the one before.
std::unique_ptr<BoxKernel> running_sums_kernel(const PoolPlan& plan, const Reduction& reduction);

// Anything, one axis after another, except windows that are nearly all padding.
std::unique_ptr<BoxKernel> separable_kernel(const PoolPlan& plan, const Reduction& reduction);

}  // namespace pyacl::cpu::pool
