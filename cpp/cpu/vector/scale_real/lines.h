// Weighted sums of whole lines: slices, rows, wide pixels, or the columns of transposed rows.
#pragma once

#include "cpu/vector/scale_real/tiling.h"

namespace pyacl::cpu::PYACL_TARGET::real {

constexpr int kLineVectors = kCacheLine / kVectorBytes;

template <class Real>
constexpr DType kDTypeOf = sizeof(Real) == 4 ? DType::f32 : DType::f64;

// What elements of type T are computed in.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
PYACL_INLINE Vec<RealOf<T>> load_real(const T* source) {
  if constexpr (sizeof(T) == 2)
    return load_float(source);
  else
    return load(source);
}

template <class T>
PYACL_INLINE void store_real(T* target, Vec<RealOf<T>> v) {
  if constexpr (sizeof(T) == 2)
    store_float(target, v);
  else
    store(target, v);
}

// Two vectors in a row. Integers narrow in fewer steps that way.
template <class T>
PYACL_INLINE void store_reals(T* target, Vec<RealOf<T>> first, Vec<RealOf<T>> second) {
  if constexpr (std::is_integral_v<T>) {
    store(target, narrow<T>(round_to_int(first), round_to_int(second)));
  } else {
    store_real(target, first);
    store_real(target + kLanes<RealOf<T>>, second);
  }
}

template <int Bytes>
PYACL_INLINE void prefetch_bytes(const void* base, int64_t ahead) {
  PYACL_UNROLL
  for (int at = 0; at < Bytes; at += kCacheLine) prefetch(base, ahead + at);
}

// Line `i` of repeat `r` begins at data + i * stride + r * repeat_stride.
struct Lines {
  std::byte* data;
  int64_t stride, repeat_stride;
  int64_t ahead = 0;  // from a byte to one that is needed soon and is worth prefetching
  int64_t fresh = 0;  // of a source: for how many of an output's last taps that is so

  Lines at(const View& view, int64_t plane, int64_t depth) const {
    return {view.row<std::byte>(plane, depth, 0), stride, repeat_stride, ahead, fresh};
  }
};

// For each of `repeats`, makes target lines of `length` elements, the first of them for outputs.begin.
template <class Real>
using WeighLines = void (*)(const SparseTaps<Real>& taps, Range outputs, const Lines& source,
                            const Lines& target, int64_t repeats, int64_t length);

// One side or both hold `Real`. The other may hold any 16-bit dtype, if that is float.
template <class Real>
WeighLines<Real> line_weigher(DType source, DType target);

template <>
WeighLines<float> line_weigher<float>(DType source, DType target);
template <>
WeighLines<double> line_weigher<double>(DType source, DType target);

}  // namespace pyacl::cpu::PYACL_TARGET::real
