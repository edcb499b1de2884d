// The vectors of the 8-bit scale. A group is 16 bytes of a vector, which cheap shuffles stay within.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

using Bytes = Vec<uint8_t>;
using Words = Vec<int16_t>;
using Ints = Vec<int32_t>;
using Longs = Vec<int64_t>;

constexpr int kGroupBytes = 16, kGroupWords = 8;
constexpr int kGroups = kVectorBytes / kGroupBytes, kVectorWords = kLanes<int16_t>;

// Has `v` in a register by this point. In unrolled code, GCC would otherwise hold all products of a sum
// back until x86 runs out of registers.
template <class V>
PYACL_INLINE V settled(V v) {
#ifndef PYACL_TARGET_NEON
  asm volatile("" : "+v"(v));
#endif
  return v;
}

// A partial sum may overflow, as long as the whole one does not.
template <class V>
PYACL_INLINE V wrapping_add(V a, V b) {
  using Unsigned = std::make_unsigned_t<Lane<V>>;
  return V(as<Unsigned>(a) + as<Unsigned>(b));
}

template <int Half>
constexpr int zip_within_groups(int element, int elements) {
  const int per_group = elements / kGroups, place = element % per_group;
  return element - place + Half * per_group / 2 + place / 2 + place % 2 * elements;
}

// In each group:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 b0 a1 b1  (Half = 0)  or  a2 b2 a3 b3  (Half = 1)
template <int Half, class V>
PYACL_INLINE V zip_groups(V a, V b) {
  return shuffle<zip_within_groups<Half>>(a, b);
}

// A round rotates the bits of an element's place, vector number first, to the left by one. So three
// rounds transpose 8x8 words in each group. For 4x4, in two rounds:
//   a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
//   b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1
//   c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
//   d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
template <int Rounds, class V>
PYACL_INLINE void riffle(V (&v)[8]) {
  PYACL_UNROLL
  for (int round = 0; round < Rounds; ++round) {
    V zipped[8];
    PYACL_UNROLL
    for (int i = 0; i < 4; ++i)
      zipped[2 * i] = zip_groups<0>(v[i], v[i + 4]), zipped[2 * i + 1] = zip_groups<1>(v[i], v[i + 4]);
    PYACL_UNROLL
    for (int i = 0; i < 8; ++i) v[i] = zipped[i];
  }
}

template <int Half>
constexpr int alternate_groups(int element, int elements) {
  const int group = element / 2 + Half * kGroups;
  return group / 2 * 2 + element % 2 + group % 2 * elements;
}

// Widening bytes leaves the groups of words out of order. By groups:  0 2, 1 3  ->  0 1  or  2 3
template <int Half>
PYACL_INLINE Words order_groups(Words low, Words high) {
  return Words(shuffle<alternate_groups<Half>>(as<int64_t>(low), as<int64_t>(high)));
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
