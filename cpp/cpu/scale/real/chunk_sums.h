// Sums of many taps, whose rounding error hardly grows with their number.
#pragma once

#include <utility>

#include "core/tensor.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::real {

constexpr int kChunkTaps = 32;

// The sums of the chunks of `Count` outputs, added pairwise as a binary counter carries.
template <class V, int Count>
class ChunkSums {
 public:
  // Keeps `sums`, or after the last chunk turns them into the totals.
  PYACL_INLINE void add(V* sums, int64_t chunk, bool is_last) {
    int level = 0;
    for (; is_last ? chunk != 0 : chunk % 2 != 0; chunk /= 2, ++level) {
      if (chunk % 2 == 0) continue;
      PYACL_UNROLL
      for (int i = 0; i < Count; ++i) sums[i] += held_[level][i];
    }
    if (is_last) return;
    PYACL_UNROLL
    for (int i = 0; i < Count; ++i) held_[level][i] = std::exchange(sums[i], V{});
  }

  // The same, if the first `done` of `count` taps end one of several chunks.
  PYACL_INLINE void after(int64_t done, int64_t count, V* sums) {
    if (count > kChunkTaps && (done % kChunkTaps == 0 || done == count))
      add(sums, (done - 1) / kChunkTaps, done == count);
  }

 private:
  static constexpr int kLevels = 27;
  static_assert(kMaxExtent / kChunkTaps < int64_t{1} << (kLevels - 1));
  V held_[kLevels][Count];
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
