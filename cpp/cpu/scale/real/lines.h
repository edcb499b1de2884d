// Weighted sums of whole lines: slices, rows, wide pixels, or the columns of transposed rows.
#pragma once

#include "cpu/scale/real/elements.h"
#include "cpu/scale/real/flatness.h"
#include "cpu/scale/real/tiling.h"

namespace pyacl::cpu::PYACL_TARGET::real {

constexpr int kLineVectors = kCacheLine / kVectorBytes;

// Line `i` of repeat `r` begins at data + i * stride + r * repeat_stride.
struct LineArray {
  std::byte* data;
  int64_t stride, repeat_stride;
  int64_t ahead = 0;  // from a byte to one that is needed soon and is worth prefetching
  int64_t fresh = 0;  // of a source: for how many of an output's last taps that is so
};

// For each of `repeats`, makes target lines of `length` elements, the first of them for outputs.begin.
template <class Real>
using WeighLines = void (*)(const SparseTaps<Real>& taps, Range outputs, const LineArray& source,
                            const LineArray& target, int64_t repeats, int64_t length, Flatness flatness);

// One side or both hold `Real`. The other may hold any dtype whose RealOf that is.
template <class Real>
WeighLines<Real> line_weigher(DType source, DType target);

}  // namespace pyacl::cpu::PYACL_TARGET::real
