// What all plans share. A plan is checked, immutable and knows no back end.
#pragma once

#include <vector>

#include "core/error.h"
#include "core/named_enum.h"
#include "core/tensor.h"

namespace pyacl {

// What an operator does with Buffers::indices.
PYACL_NAMED_ENUM(IndexUse, none, written, read)

struct Plan {
  Tensor input, output;
  IndexUse index_use = IndexUse::none;
  DType index_dtype = DType::i64;  // or u8, for the low byte of each

  // Indices are shaped like the tensor that they are written or read with.
  Tensor indices() const;

  // Gives both tensors so many outer and inner elements.
  void carry(int64_t outer, int64_t inner);

  // Makes spatial axis i of both tensors what order[i] was.
  void transpose_tensors(const PerAxis<int>& order);
};

// A plan in which any element of an image may reach any output of it.
struct WholeImagePlan : Plan {
  int64_t table_bytes() const { return 0; }
};

template <class T>
PerAxis<T> reordered(PerAxis<T> values, const PerAxis<int>& order) {
  return {std::move(values[order[0]]), std::move(values[order[1]]), std::move(values[order[2]])};
}

// How far taps reach outside the input on one axis.
struct Margins {
  int64_t before = 0, after = 0;
};

// Where the outputs of one axis lie, if input element `j` lies at `j`.
struct Positions {
  std::vector<double> centres;
  double step = 0;  // from each to the next, or 0 if that varies
  int64_t tile =
      0;  // if not 0, output `i` is made alike of so many elements from `i * tile` on, as far as they exist
  int64_t taps = 0;  // of windows: how many count in each, or 0 if that varies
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

// Refuse what is empty or not within `output`.
void check_range(Range range, const Tensor& output, int axis);
void check_region(const Region& region, const Tensor& output);

// "depth", "height" or "width".
const char* axis_name(int axis);

}  // namespace pyacl
