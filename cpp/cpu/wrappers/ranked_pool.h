// Indices with missing values. Elements become ranks, of which the winner has the highest and a missing one
// 0. The kernels for unsigned integers pool those. Blocks keeps that small.
#pragma once

#include "cpu/kernel.h"
#include "plan/pool.h"

namespace pyacl::cpu {

std::unique_ptr<Kernel> ranked_pool(const PoolPlan& plan);

}  // namespace pyacl::cpu
