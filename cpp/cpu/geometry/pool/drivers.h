// The geometries of vector pooling. Each `fits` says whether its driver can run a plan, and should.
#pragma once

#include "cpu/geometry/pool/reduction.h"
#include "cpu/kernel.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

// Whole planes of one channel to one value each.
bool global_fits(const PoolPlan& plan, const Reduction& reduction);
std::unique_ptr<Kernel> global_kernel(const PoolPlan& plan, const Reduction& reduction);

// Small windows, straight from input to output, with vectors over channels.
bool channels_fits(const PoolPlan& plan, const Reduction& reduction);
std::unique_ptr<Kernel> channels_kernel(const PoolPlan& plan, const Reduction& reduction);

// Windows two wide with stride 2 over one channel, straight from input to output.
bool halving_fits(const PoolPlan& plan, const Reduction& reduction);
std::unique_ptr<Kernel> halving_kernel(const PoolPlan& plan, const Reduction& reduction);

// The commonest square windows over few channels, with every total in a register.
bool strips_fits(const PoolPlan& plan, const Reduction& reduction);
std::unique_ptr<Kernel> strips_kernel(const PoolPlan& plan, const Reduction& reduction);

// Anything: down the rows into scratch, then along them.
bool separable_fits(const PoolPlan& plan, const Reduction& reduction);
std::unique_ptr<Kernel> separable_kernel(const PoolPlan& plan, const Reduction& reduction);

}  // namespace pyacl::cpu::pool
