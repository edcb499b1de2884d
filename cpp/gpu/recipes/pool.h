// What pooling's families of kernels share.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// The plan's windows and reduction, followed by `files`. `extent` bounds the kernel's own offsets. The caller
// defines the strides.
Source pool_source(const PoolPlan& plan, const std::vector<const char*>& files, bool knows_windows,
                   int64_t extent, Target target);

// Defines IN and OUT as the call's arrays, for a kernel whose loads hold `lanes` channels.
void define_arrays(Source& source, const PoolPlan& plan, int64_t lanes, const Storage& storage);

// Whether a family's program may have the windows' sides compiled in, and whether they then stay the same for
// inputs of other sizes.
bool are_short(const PerAxis<WindowAxis>& axes);
bool are_settings(const PerAxis<WindowAxis>& axes);

// Defines what cl/border.cl reads.
void define_border(Source& source, const PerAxis<WindowAxis>& axes);

// Defines what AXIS(letter) reads, but for the size.
void define_axis(Source& source, char letter, const WindowAxis& axis, bool is_known, bool has_own_border);

// Defines what cl/window.cl reads, but for the shapes and the strides.
void define_windows(Source& source, const PerAxis<WindowAxis>& axes, const PerAxis<int64_t>& index_steps,
                    DType index_dtype, bool are_known);

inline bool stays_inside(const WindowAxis& axis) {
  return axis.is_adaptive() || axis.interior().size() == axis.outputs;
}

// How many windows cover an element, along one axis.
inline int64_t overlap_of(const WindowAxis& axis) {
  return axis.is_adaptive() ? 1 : std::min(axis.kernel / axis.stride, axis.outputs);
}

// Whether its totals have a count of the present taps beside them: see cl/nodata.cl.
bool counts_taps(const PoolPlan& plan);

// The sizes of a reduction's types. Those of structs are upper bounds.
struct TotalSizes {
  int64_t total, carried;
  bool is_scalar;  // whether Carried is a plain number
};

// `carried_taps` are the most that a Carried stands for.
TotalSizes total_sizes(const PoolPlan& plan, int64_t carried_taps, const DeviceInfo& device);

// Such as "u8_pool_max_tiles_4x2".
std::string pool_name(const PoolPlan& plan, const char* family, const std::vector<int64_t>& shape);

std::vector<Candidate> tile_candidates(const PoolPlan& plan, Target target);
std::vector<Candidate> pass_candidates(const PoolPlan& plan, Target target);
Recipe team_recipe(const PoolPlan& plan, Target target);
Recipe majority_recipe(const PoolPlan& plan, Target target);
Recipe median_recipe(const PoolPlan& plan, Target target);

// The taps of a window that follow each other along the width, or along all that lies like one row.
int64_t row_taps(const PoolPlan& plan, const Storage& storage);

}  // namespace pyacl::gpu
