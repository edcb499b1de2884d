// The vectors of the 8-bit scale. Here a lane is 16 bytes of a vector, which cheap shuffles stay within.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

using Bytes = Vec<uint8_t>;
using Words = Vec<int16_t>;
using Ints = Vec<int32_t>;

constexpr int kLaneBytes = 16, kLaneWords = 8;
constexpr int kVectorLanes = kVectorBytes / kLaneBytes, kVectorWords = kLanes<int16_t>;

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
constexpr int zip_within_lanes(int element, int elements) {
  const int per_lane = elements / kVectorLanes, place = element % per_lane;
  return element - place + Half * per_lane / 2 + place / 2 + place % 2 * elements;
}

// In each lane:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 b0 a1 b1  (Half = 0)  or  a2 b2 a3 b3  (Half = 1)
template <int Half, class V>
PYACL_INLINE V zip_lanes(V a, V b) {
  return shuffle<zip_within_lanes<Half>>(a, b);
}

template <int Half>
constexpr int alternate_lanes(int element, int elements) {
  const int lane = element / 2 + Half * kVectorLanes;
  return lane / 2 * 2 + element % 2 + lane % 2 * elements;
}

// Widening bytes leaves the lanes of words out of order. By lanes:  0 2, 1 3  ->  0 1  or  2 3
template <int Half>
PYACL_INLINE Words order_lanes(Words low, Words high) {
  return Words(shuffle<alternate_lanes<Half>>(as<int64_t>(low), as<int64_t>(high)));
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
