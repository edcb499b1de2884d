#include "cpu/arrays/array.h"

#include <cstdlib>

namespace pyacl::cpu {
namespace {

Range address_range(const Array& array) {
  const auto start = int64_t(reinterpret_cast<intptr_t>(array.data));
  Range range{start, start + array.item_size};
  for (int axis = 0; axis < array.ndim(); ++axis) {
    const int64_t reach = (array.shape[axis] - 1) * array.strides[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

}  // namespace

int64_t product(const Shape& shape, int begin, int end) {
  int64_t result = 1;
  for (int axis = begin; axis < end; ++axis) result *= shape[axis];
  return result;
}

Array Array::transposed(const AxisOrder& order) const {
  Array result{data, item_size, is_swapped, {}, {}};
  for (const int axis : order) result.shape.push_back(shape[axis]), result.strides.push_back(strides[axis]);
  return result;
}

bool Array::may_overlap(const Array& other) const {
  const Range ours = address_range(*this), theirs = address_range(other);
  return ours.begin < theirs.end && theirs.begin < ours.end;
}

bool Array::is_same_view(const Array& other) const {
  return data == other.data && item_size == other.item_size && shape == other.shape &&
         strides == other.strides;
}

AxisOrder Array::memory_order() const {
  const auto has_order = [this](int axis) { return shape[axis] > 1 && strides[axis] != 0; };
  AxisOrder sorted;
  for (int axis = 0; axis < ndim(); ++axis) {
    if (!has_order(axis)) continue;
    sorted.push_back(axis);
    for (int i = sorted.size() - 1; i > 0 && std::abs(strides[sorted[i - 1]]) < std::abs(strides[axis]); --i)
      std::swap(sorted[i - 1], sorted[i]);
  }
  const bool is_reversed = sorted.size() > 1 &&
                           std::is_sorted(sorted.begin(), sorted.end(), std::greater{}) &&
                           strides[0] == item_size;
  AxisOrder order;
  for (int axis = 0, next = 0; axis < ndim(); ++axis)
    order.push_back(is_reversed ? ndim() - 1 - axis : has_order(axis) ? sorted[next++] : axis);
  return order;
}

AxisOrder row_major(int ndim) {
  AxisOrder order;
  for (int axis = 0; axis < ndim; ++axis) order.push_back(axis);
  return order;
}

AxisList<int64_t> dense_strides(const Shape& shape, int item_size, const AxisOrder& order) {
  AxisList<int64_t> strides = shape;
  auto stride = uint64_t(item_size);  // whoever allocates refuses a shape for which this wraps
  for (int i = order.size() - 1; i >= 0; --i) {
    strides[order[i]] = int64_t(stride);
    stride *= uint64_t(shape[order[i]]);
  }
  return strides;
}

Array StandIn::dense(const Shape& shape, int item_size) {
  constexpr int kAlignment = 64;
  Array array{nullptr, item_size, false, shape, dense_strides(shape, item_size, row_major(shape.size()))};
  if (array.bytes() + kAlignment > capacity_) {
    memory_.reset();
    capacity_ = 0;
    memory_.reset(new std::byte[array.bytes() + kAlignment]);
    capacity_ = array.bytes() + kAlignment;
  }
  array.data = memory_.get() + -reinterpret_cast<uintptr_t>(memory_.get()) % kAlignment;
  return array;
}

std::optional<int64_t> merged_stride(const Array& array, int begin, int end) {
  int64_t stride = 0, count = 1;
  for (int axis = end - 1; axis >= begin; --axis) {
    if (array.shape[axis] == 1) continue;
    if (count == 1) stride = array.strides[axis];
    if (array.strides[axis] != stride * count) return std::nullopt;
    count *= array.shape[axis];
  }
  return stride;
}

bool has_plain_rows(const Array& array, Folding folding) {
  int64_t dense = array.item_size, addresses = reinterpret_cast<intptr_t>(array.data);
  for (int axis = array.ndim() - 1; axis >= 0; --axis) {
    if (array.shape[axis] == 1) continue;
    if (axis >= folding.first_in_row() && array.strides[axis] != dense) return false;
    addresses |= array.strides[axis];
    dense *= array.shape[axis];
  }
  return !array.is_swapped && (addresses & (array.item_size - 1)) == 0;
}

std::optional<View> fold(const Array& array, Folding folding) {
  const int first = folding.first_spatial, row_axis = folding.first_in_row();
  const std::optional<int64_t> outer_stride = merged_stride(array, 0, first);
  if (!outer_stride || !has_plain_rows(array, folding)) return std::nullopt;

  // NumPy leaves the stride of an axis of one element arbitrary: give it the dense one.
  int64_t dense = product(array.shape, row_axis, array.ndim()) * array.item_size;
  const auto stride_of = [&](int axis) {
    if (axis < first || array.shape[axis] == 1) return dense;
    dense *= array.shape[axis];
    return array.strides[axis];
  };
  View view{array.data};
  view.row_stride = stride_of(row_axis - 1);
  view.depth_stride = stride_of(row_axis - 2);
  view.outer_stride = product(array.shape, 0, first) == 1 ? dense : *outer_stride;
  return view;
}

}  // namespace pyacl::cpu
