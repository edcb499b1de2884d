// The vectors of the 8-bit scale.
#pragma once

#include "cpu/simd/groups.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

using Bytes = Vec<uint8_t>;
using Words = Vec<int16_t>;
using Ints = Vec<int32_t>;
using Longs = Vec<int64_t>;

constexpr int kGroupWords = 8, kVectorWords = kLanes<int16_t>;

// Has `v` in a register by this point. In unrolled code, GCC would otherwise hold all products of a sum
// back until x86 runs out of registers.
template <class V>
PYACL_INLINE V settled(V v) {
#ifdef PYACL_TARGET_X86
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
