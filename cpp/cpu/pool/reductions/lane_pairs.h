// For reductions that give an element two neighbouring lanes of 64 bits.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

constexpr int pick_neighbour(int lane, int) { return lane ^ 1; }

template <class T>
PYACL_INLINE Vec<T> in_pairs(T even, T odd) {
  return (iota<int64_t>() & 1) == 0 ? splat(even) : splat(odd);
}

// The bits of each element, which is two `halves`, in both its lanes.
template <class T>
PYACL_INLINE Vec<uint64_t> read_twice(const T* halves) {
  const Vec<uint64_t> placed = load_wide<uint64_t>(halves) << in_pairs<uint64_t>(0, 8 * sizeof(T));
  return placed | shuffle<pick_neighbour>(placed, placed);
}

}  // namespace pyacl::cpu::PYACL_TARGET
