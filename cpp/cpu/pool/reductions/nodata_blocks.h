// Means of the taps that are not missing, for the windows of overviews: straight from input to output.
#pragma once

#include "cpu/pool/reduction.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

// A Reduction's `blocks`, or null. The plan is one that nodata_policies.h takes.
pool::Reduction::Loop nodata_blocks_loop(const PoolPlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET
