// Every layout folded to [outer, D, H, W, inner]: 2-D is D = 1, and channels first is inner = 1.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/dtype.h"

namespace pyacl {

enum Axis { kDepth, kHeight, kWidth };

template <class T>
using PerAxis = std::array<T, 3>;

// The limit of an axis, a kernel, a stride and a padding.
constexpr int64_t kMaxExtent = 0x7fffffff;

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

struct Range {
  int64_t begin = 0, end = 0;
  int64_t size() const { return end - begin; }
};

// Piece number `index` of 0..limit.
inline Range nth_chunk(int64_t index, int64_t size, int64_t limit) {
  return {index * size, std::min((index + 1) * size, limit)};
}

template <class Body>
void for_each_chunk(Range range, int64_t size, const Body& body) {
  for (int64_t begin = range.begin; begin < range.end; begin += size)
    body(Range{begin, std::min(begin + size, range.end)});
}

struct Tensor {
  DType dtype = DType::f32;
  int64_t outer = 1;
  PerAxis<int64_t> size{1, 1, 1};
  int64_t inner = 1;

  int64_t rows() const { return outer * size[kDepth] * size[kHeight]; }
  int64_t row_length() const { return size[kWidth] * inner; }
  int64_t row_bytes() const { return row_length() * size_of(dtype); }
  int64_t elements() const { return rows() * row_length(); }
  int64_t bytes() const { return rows() * row_bytes(); }
};

// Where a tensor lies in host memory. Each row of W * inner elements is dense and aligned to its
// element. The strides between rows, in bytes, are free: a crop, a flip and a broadcast all fit.
// Only the bytes of the rows may be touched, not those between or after them.
struct View {
  std::byte* data = nullptr;
  int64_t outer_stride = 0, depth_stride = 0, row_stride = 0;

  static View dense(const void* data, const Tensor& tensor) {
    const int64_t row = tensor.row_bytes(), slice = row * tensor.size[kHeight];
    return {static_cast<std::byte*>(const_cast<void*>(data)), slice * tensor.size[kDepth], slice, row};
  }

  // Whether each row follows the last without a gap.
  bool is_dense(const Tensor& tensor) const {
    const View packed = dense(data, tensor);
    return (tensor.size[kHeight] == 1 || row_stride == packed.row_stride) &&
           (tensor.size[kDepth] == 1 || depth_stride == packed.depth_stride) &&
           (tensor.outer == 1 || outer_stride == packed.outer_stride);
  }

  // The view that begins at a pixel of one image.
  View from(const Tensor& tensor, int64_t outer, const PerAxis<int64_t>& pixel) const {
    View moved = *this;
    moved.data = row<std::byte>(outer, pixel[kDepth], pixel[kHeight]) +
                 pixel[kWidth] * tensor.inner * size_of(tensor.dtype);
    return moved;
  }

  template <class T>
  T* row(int64_t outer, int64_t depth, int64_t height) const {
    return reinterpret_cast<T*>(data + (outer * outer_stride + depth * depth_stride + height * row_stride));
  }
};

// The arrays of one call. They do not overlap, but an elementwise one may run in place. Pooling writes
// `indices`, and unpool and a maximum's gradient read them.
struct Buffers {
  View input, output, indices;
};

// Steps through a tensor's rows in order without dividing.
struct RowCursor {
  int64_t outer, depth, height;

  RowCursor(const Tensor& tensor, int64_t row)
      : outer(row / tensor.size[kHeight] / tensor.size[kDepth]),
        depth(row / tensor.size[kHeight] % tensor.size[kDepth]),
        height(row % tensor.size[kHeight]) {}

  void advance(const Tensor& tensor) {
    if (++height < tensor.size[kHeight]) return;
    height = 0;
    if (++depth < tensor.size[kDepth]) return;
    depth = 0;
    ++outer;
  }

  template <class T>
  T* in(const View& view) const {
    return view.row<T>(outer, depth, height);
  }
};

}  // namespace pyacl
