// What all plans share. A plan is checked, immutable and knows no back end.
#pragma once

#include <vector>

#include "core/error.h"
#include "core/tensor.h"

namespace pyacl {

struct Plan {
  Tensor input, output;
};

// How far taps reach outside the input on one axis.
struct Margins {
  int64_t before = 0, after = 0;
};

// A box of a plan's output, with as many outer and inner elements as the caller has.
struct Region {
  int64_t outer = 1;
  PerAxis<Range> ranges;
  int64_t inner = 1;
};

// The plan that computes a Region, with the whole plan's bits. On each axis its input is the listed
// ranges of the whole input, joined in order; there are several only where a border wraps.
template <class PlanType>
struct Part {
  PlanType plan;
  PerAxis<std::vector<Range>> sources;
};

// Refuses a size in bytes that no machine addresses, with a MemoryError. `role` is "input" or "result".
void check_bytes(const Tensor& tensor, const char* role);

// The same, and a ValueError for a spatial axis that is empty or past kMaxExtent.
void check_tensor(const Tensor& tensor, const char* role);

// Refuses an argument's value for one axis unless it is from `lowest` to kMaxExtent.
void check_extent(const char* argument, int axis, int64_t value, int64_t lowest);

// Refuses a Region that is empty or not within `output`.
void check_region(const Region& region, const Tensor& output);

// "depth", "height" or "width".
const char* axis_name(int axis);

}  // namespace pyacl
