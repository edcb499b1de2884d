// Three planes of bytes as pixels:  r0 r1 ..., g0 g1 ..., b0 b1 ...  ->  r0 g0 b0 r1 g1 b1 ...
//
//   store_triples<Order>(target, planes)   the byte of a plane's pixel i is at Order(i, lanes), in the same
//   group
#pragma once

#include "cpu/simd/groups.h"

namespace pyacl::cpu::PYACL_TARGET {

#if defined(PYACL_TARGET_NEON)

template <int (*Order)(int, int)>
PYACL_INLINE void store_triples(uint8_t* target, const Vec<uint8_t> (&planes)[3]) {
  const auto ordered = [&](int plane) PYACL_INLINED { return shuffle<Order>(planes[plane], planes[plane]); };
  vst3q_u8(target, (uint8x16x3_t{{ordered(0), ordered(1), ordered(2)}}));
}

#elif defined(PYACL_TARGET_X86)

namespace triples {

// Byte i of each third of a group's pixels is from another plane, as 3 shares no factor with 16. So each
// plane is shuffled once, and a third is two blends of them.
template <int (*Order)(int, int), int Plane>
constexpr int to_place(int byte, int lanes) {
  int pixel = 0;
  while ((3 * pixel + Plane) % 16 != byte % 16) ++pixel;
  return Order(byte / 16 * 16 + pixel, lanes);
}

template <int Third, int Plane>
constexpr int blend_plane(int byte, int lanes) {
  return (16 * Third + byte % 16) % 3 == Plane ? lanes + byte : byte;
}

// By groups of two 64-bit lanes, the thirds a, b and c lie in memory as  a0 b0 c0 a1 b1 c1 ...
template <int Vector>
constexpr int from_first_two(int lane, int lanes) {
  const int group = (Vector * lanes + lane) / 2;
  return group % 3 % 2 * lanes + group / 3 * 2 + lane % 2;
}

template <int Vector>
constexpr int from_last(int lane, int lanes) {
  const int group = (Vector * lanes + lane) / 2;
  return group % 3 == 2 ? lanes + group / 3 * 2 + lane % 2 : lane;
}

template <int Third>
PYACL_INLINE Vec<int64_t> third(Vec<uint8_t> r, Vec<uint8_t> g, Vec<uint8_t> b) {
  return as<int64_t>(shuffle<blend_plane<Third, 2> >(shuffle<blend_plane<Third, 1> >(r, g), b));
}

template <int Vector>
PYACL_INLINE void store_vector(uint8_t* target, Vec<int64_t> a, Vec<int64_t> b, Vec<int64_t> c) {
  store(target + Vector * kVectorBytes,
        shuffle<from_last<Vector> >(shuffle<from_first_two<Vector> >(a, b), c));
}

}  // namespace triples

template <int (*Order)(int, int)>
PYACL_INLINE void store_triples(uint8_t* target, const Vec<uint8_t> (&planes)[3]) {
  using namespace triples;
  const Vec<uint8_t> r = shuffle<to_place<Order, 0> >(planes[0], planes[0]),
                     g = shuffle<to_place<Order, 1> >(planes[1], planes[1]),
                     b = shuffle<to_place<Order, 2> >(planes[2], planes[2]);
  const Vec<int64_t> first = third<0>(r, g, b), second = third<1>(r, g, b), last = third<2>(r, g, b);
  store_vector<0>(target, first, second, last);
  store_vector<1>(target, first, second, last);
  store_vector<2>(target, first, second, last);
}

#endif

}  // namespace pyacl::cpu::PYACL_TARGET
