// What the kernels that see every tap of a window have compiled once.
#pragma once

#include "cpu/kernel.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

// Majority over windows too large to compare their taps with each other.
std::unique_ptr<Kernel> tallied_majority_kernel(const PoolPlan& plan);

// Turns elements of the input into the result's levels, in place.
void requantize_picked(const PoolPlan& plan, void* elements, int64_t count);

}  // namespace pyacl::cpu::pool
