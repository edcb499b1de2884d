// How the arrays of a call lie in a device's memory. Steps count elements.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace pyacl::gpu {

// An axis, or several that lie like one.
struct Run {
  int64_t count, step;
};

// A tensor's `outer` is two axes here, of which `middle` counts the second.
struct Strides {
  int64_t origin = 0, middle = 1, slow = 0, fast = 0;
  PerAxis<int64_t> spatial{};
  int64_t channel = 1;

  static Strides dense(const Tensor& tensor);

  bool has_dense_rows(const Tensor& tensor) const { return channel == 1 && spatial[kWidth] == tensor.inner; }
  bool is_dense(const Tensor& tensor) const;

  // Bounds the distance of any element from the buffer's start.
  int64_t reach(const Tensor& tensor) const;

  // A power of two that divides the offset of each row, or of each pixel.
  int64_t row_alignment(const Tensor& tensor) const;
  int64_t pixel_alignment(const Tensor& tensor) const;
};

// The input may be any view. Results, and indices, are dense, with their axes in the order of the input's.
struct Storage {
  // The input's axes: the two outer ones, the spatial ones and the inner one. For a plan without spatial
  // axes, any number. None if it is dense.
  std::vector<Run> runs;
  int64_t origin = 0;

  // The second outer axis lies just before this one, as the channels of NHCW do before the width.
  int middle_axis = kDepth;

  int64_t middle() const { return runs.empty() ? 1 : runs[1].count; }
  Strides of_input(const Tensor& input) const;
  Strides of_output(const Tensor& output) const;

  // For a dense copy of the input.
  Storage of_copy(const Tensor& input) const;

  // The bytes that the input lies within, from the address that kernels get.
  Range input_span(const Tensor& input) const;
};

}  // namespace pyacl::gpu
