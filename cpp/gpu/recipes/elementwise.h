// Launches that take an array element by element.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// Starts a program of cl/runs.cl and `files`, for an input that lies as `target` says.
Source runs_source(std::vector<const char*> files, const Tensor& input, Target target);

// Writes a dense array of `dtype`, as cpp/core/convert.h converts.
Launch cast_launch(const Tensor& input, DType dtype, bool by_way_of_float, Slot from, Slot to, Target target);

}  // namespace pyacl::gpu
