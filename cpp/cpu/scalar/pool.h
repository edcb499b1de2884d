// Pooling by its definition, for the values that no vector arithmetic can take.
#pragma once

#include "cpu/pool/geometries.h"

namespace pyacl::cpu::scalar {

void pool_box(const PoolPlan& plan, const Buffers& buffers, const pool::Box& box);

}  // namespace pyacl::cpu::scalar
