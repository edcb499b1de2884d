// Requantizing, for the modes that select an element of each window.
#pragma once

#include "plan/pool.h"

namespace pyacl::cpu::pool {

// Turns elements of the input into the result's levels, in place.
void requantize_picked(const PoolPlan& plan, void* elements, int64_t count);

}  // namespace pyacl::cpu::pool
