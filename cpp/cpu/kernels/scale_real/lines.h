// Weighted sums of whole lines: slices, rows, wide pixels, or the columns of transposed rows.
#pragma once

#include "cpu/kernels/scale_real/tiling.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// Line `i` of repeat `r` begins at data + i * stride + r * repeat_stride.
struct Lines {
  std::byte* data;
  int64_t stride, repeat_stride;
};

// For each of `repeats`, makes target lines of `length` elements, the first of them for outputs.begin.
template <class Real>
using WeighLines = void (*)(const SparseTaps<Real>& taps, Range outputs, Lines source, Lines target,
                            int64_t repeats, int64_t length);

// One side or both hold `Real`. The other may hold any 16-bit dtype, if that is float.
template <class Real>
WeighLines<Real> line_weigher(DType source, DType target);

template <>
WeighLines<float> line_weigher<float>(DType source, DType target);
template <>
WeighLines<double> line_weigher<double>(DType source, DType target);

}  // namespace pyacl::cpu::PYACL_TARGET::real
