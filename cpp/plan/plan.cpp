#include "plan/plan.h"

#include <algorithm>

namespace pyacl {

Tensor Plan::indices() const {
  Tensor tensor = index_use == IndexUse::read ? input : output;
  tensor.dtype = index_dtype;
  return tensor;
}

void Plan::carry(int64_t outer, int64_t inner) {
  input.outer = output.outer = outer;
  input.inner = output.inner = inner;
}

void Plan::transpose_tensors(const PerAxis<int>& order) {
  input.size = reordered(input.size, order);
  output.size = reordered(output.size, order);
}

const char* axis_name(int axis) {
  constexpr const char* names[] = {"depth", "height", "width"};
  return names[axis];
}

void check_bytes(const Tensor& tensor, const char* role) {
  if (tensor.outer < 0 || tensor.inner < 0 || *std::min_element(tensor.size.begin(), tensor.size.end()) < 0) {
    fail<ValueError>("the ", role, " has an axis of negative size");
  }
  // An empty axis counts as 1, so that no product of the others overflows either.
  double bytes = size_of(tensor.dtype);
  for (int64_t size : {tensor.outer, tensor.size[0], tensor.size[1], tensor.size[2], tensor.inner}) {
    bytes *= double(std::max<int64_t>(size, 1));
  }
  if (bytes > 0x1p56)
    fail<MemoryError>("the ", role, " would take ", bytes, " bytes, which cannot be allocated");
}

void check_tensor(const Tensor& tensor, const char* role) {
  for (int axis = 0; axis < 3; ++axis) {
    if (tensor.size[axis] < 1 || tensor.size[axis] > kMaxExtent) {
      fail<ValueError>("the ", role, "'s ", axis_name(axis), " is ", tensor.size[axis],
                       ", but a spatial axis must have 1 to ", kMaxExtent, " elements");
    }
  }
  check_bytes(tensor, role);
}

void check_extent(const char* argument, int axis, int64_t value, int64_t lowest) {
  if (value < lowest || value > kMaxExtent) {
    fail<ValueError>(argument, " is ", value, " for the ", axis_name(axis), ", but must be from ", lowest,
                     " to ", kMaxExtent);
  }
}

void check_range(Range range, const Tensor& output, int axis) {
  if (range.begin < 0 || range.end <= range.begin || range.end > output.size[axis]) {
    fail<ValueError>("the region ", range.begin, ":", range.end, " is not within the result's ",
                     axis_name(axis), " of ", output.size[axis]);
  }
}

void check_region(const Region& region, const Tensor& output) {
  if (region.outer < 0 || region.inner < 0) fail<ValueError>("a region has an axis of negative size");
  for (int axis = 0; axis < 3; ++axis) check_range(region.ranges[axis], output, axis);
}

}  // namespace pyacl
