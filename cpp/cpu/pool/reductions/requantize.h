// Requantizing, for the modes that select an element of each window.
#pragma once

#include "cpu/pool/reduction.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

decltype(pool::Reduction::requantize) requantize_loop(const PoolPlan& plan);

// As ByteLoops::requantize describes it.
void requantize_picked(const PoolPlan& plan, void* elements, int64_t count);

}  // namespace pyacl::cpu::PYACL_TARGET
