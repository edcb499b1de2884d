// Host arrays as they lie: any number of axes, any strides, either byte order.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "core/tensor.h"

namespace pyacl::cpu {

constexpr int kMostAxes = 64;  // as in NumPy

// A value per axis. It never allocates, and copies only what it holds, as small calls take nanoseconds.
template <class T>
class AxisList {
 public:
  AxisList() {}
  AxisList(std::initializer_list<T> values) : AxisList(values.begin(), values.end()) {}
  AxisList(const AxisList& other) : AxisList(other.begin(), other.end()) {}

  template <class Iterator>
  AxisList(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(T(*first));
  }

  AxisList& operator=(const AxisList& other) {
    for (size_ = 0; size_ < other.size_; ++size_) values_[size_] = other.values_[size_];
    return *this;
  }

  bool operator==(const AxisList& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

  int size() const { return size_; }
  void push_back(T value) { values_[size_++] = value; }
  T pop_back() { return values_[--size_]; }
  bool has(T value) const { return std::find(begin(), end(), value) != end(); }

  T& operator[](int index) { return values_[index]; }
  const T& operator[](int index) const { return values_[index]; }
  T* begin() { return values_; }
  T* end() { return values_ + size_; }
  const T* begin() const { return values_; }
  const T* end() const { return values_ + size_; }

 private:
  int size_ = 0;
  T values_[kMostAxes];
};

using Shape = AxisList<int64_t>;
using AxisOrder = AxisList<int>;

int64_t product(const Shape& shape, int begin, int end);

struct Array {
  std::byte* data = nullptr;
  int item_size = 0;
  bool is_swapped = false;  // whether its bytes are in the other order than this machine's
  Shape shape;
  AxisList<int64_t> strides;

  int ndim() const { return shape.size(); }
  int64_t bytes() const { return product(shape, 0, ndim()) * item_size; }

  // Axis i of the result is order[i].
  Array transposed(const AxisOrder& order) const;

  // Keeps `range` of `axis`.
  void narrow(int axis, Range range) {
    data += range.begin * strides[axis];
    shape[axis] = range.size();
  }

  void flip(int axis) {
    data += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  }

  bool may_overlap(const Array& other) const;
  bool is_same_view(const Array& other) const;

  // The axes from the outermost in memory to the innermost. Those of one element, and broadcast ones, have
  // no order of their own: they keep their places, or with the others reversed take theirs in reverse.
  AxisOrder memory_order() const;
};

// 0, 1, 2, ...
AxisOrder row_major(int ndim);

// Dense strides, with `order` from the outermost axis to the innermost.
AxisList<int64_t> dense_strides(const Shape& shape, int item_size, const AxisOrder& order);

// Memory for an array that stands in for another. It is reused while it is large enough.
class StandIn {
 public:
  // A dense, native array in row-major order, valid until the next call.
  Array dense(const Shape& shape, int item_size);

 private:
  std::unique_ptr<std::byte[]> memory_;
  int64_t capacity_ = 0;
};

// Which of an array's axes are spatial. Those before them are outer, and those after them inner.
struct Folding {
  int first_spatial = 0, rank = 0;

  int first_inner() const { return first_spatial + rank; }
  int first_in_row() const { return first_spatial + std::max(rank - 1, 0); }
};

// The stride of the axes begin..end taken as one, if they have one.
std::optional<int64_t> merged_stride(const Array& array, int begin, int end);

// Whether kernels can address the array's rows: they are native, aligned and dense.
bool has_plain_rows(const Array& array, Folding folding);

// The array as a View, if it has plain rows and its outer axes merge.
std::optional<View> fold(const Array& array, Folding folding);

}  // namespace pyacl::cpu
