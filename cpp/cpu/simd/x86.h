// What AVX2 and AVX-512 share. simd.h says what each function means.
#pragma once

#include <immintrin.h>

#include "cpu/simd/vector.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class To, class V>
PYACL_INLINE Vec<To> narrow(V low, V high);

// every_second, for lanes of 8 or 16 bits.
template <int Phase, class V>
PYACL_INLINE V every_second_by_packing(V a, V b) {
  constexpr int size = sizeof(Lane<V>);
  using Pair = std::conditional_t<size == 1, uint16_t, uint32_t>;
  const auto pick = [](V v) {
    return Phase ? as<Pair>(v) >> (8 * size) : as<Pair>(v) & ((1 << 8 * size) - 1);
  };
  return V(narrow<std::conditional_t<size == 1, uint8_t, uint16_t>>(pick(a), pick(b)));
}

PYACL_INLINE Bytes16 lookup(Bytes16 table, Bytes16 indices) {
  return Bytes16(_mm_shuffle_epi8(__m128i(table), __m128i(indices)));
}

}  // namespace pyacl::cpu::PYACL_TARGET
