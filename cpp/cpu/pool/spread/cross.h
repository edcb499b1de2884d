// Rows as the lanes of vectors, so that a pass along them is one down a list of lines; and back.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::spread {

// Vector `i * parts` gets element `i` of each row.
template <class Real>
PYACL_NOINLINE void cross(const Real* const* rows, int64_t count, Vec<Real>* crossed, int64_t parts = 1) {
  using V = Vec<Real>;
  constexpr int64_t lanes = kLanes<Real>;
  for (int64_t next = 0; next < count; next += lanes) {
    const int64_t at = std::max<int64_t>(std::min(next, count - lanes), 0);
    V square[lanes];
    PYACL_UNROLL
    for (int lane = 0; lane < lanes; ++lane) {
      prefetch_nearest(rows[lane] + at, tuning::kPrefetchNearest);
      square[lane] =
          count >= lanes ? load(rows[lane] + at) : load_partial<V>(rows[lane], count * sizeof(Real));
    }
    transpose(square);
    PYACL_UNROLL
    for (int i = 0; i < lanes; ++i) crossed[(at + i) * parts] = square[i];
  }
}

template <class V>
PYACL_NOINLINE void cross_back(const V* crossed, int64_t count, int64_t parts, std::byte* const* rows,
                               int64_t used) {
  constexpr int64_t lanes = kLanesOf<V>;
  for (int64_t at = 0; at < count; at += lanes) {
    for (int64_t part = 0; part < parts; ++part) {
      V square[lanes];
      PYACL_UNROLL
      for (int i = 0; i < lanes; ++i) square[i] = crossed[std::min(at + i, count - 1) * parts + part];
      transpose(square);
      const int64_t offset = (at / lanes * parts + part) * kVectorBytes;
      const bool is_whole = parts > 1 || at + lanes <= count;
      PYACL_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        if (lane >= used) continue;
        is_whole ? store(rows[lane] + offset, square[lane])
                 : store_partial(rows[lane] + offset, square[lane], (count - at) * sizeof(Lane<V>));
      }
    }
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::spread
