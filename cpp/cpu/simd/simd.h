// The SIMD layer. Beside what vector.h has, each instruction set's header gives:
//
//   max, min, fma(a, b, c), sqrt, floor, round_even   on float and double lanes
//   round_to_int(v)                 to int32, ties to even; `v` must be in range
//   multiply_high(a, b)             the upper half of uint16 products
//   sum_pairs<T>(items)             neighbouring int8, uint8 or uint16, added in lanes twice as wide
//   add_pairs<T>(sums, items)       the same, added to `sums`
//   any(mask)                       whether a comparison held in any lane
//   load_wide<To>(source)           kLanes<To> integers, extended by their own sign to any larger size
//   narrow<To>(low, high)           two vectors of int16 or int32 as one of half the lane size, saturated
//   store_narrow(target, v)         int16 or int32 lanes as 8- or 16-bit integers, saturated
//   load_float, store_float         for Half; the other types are below
//   to_double(half_a_vector)        of float or int32
//   every_second<Phase>(a, b)       the even (0) or odd (1) lanes of `a` followed by `b`
//   lookup(table, indices)          bytes picked from 16; an index of 0x80 or more gives 0
//   lookup_groups(groups, picks)    the same within each group
//   load_groups(f), store_groups(f, v)   with group i at the address f(i)
//   permute(table, indices)         32-bit lanes picked from the whole vector
//   load_partial<V>(source, bytes)  less than a vector, the rest zero; touches nothing past `bytes`
//   store_partial(target, v, bytes) up to a vector; likewise
#pragma once

#if defined(PYACL_TARGET_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(PYACL_TARGET_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(PYACL_TARGET_NEON)
#include "cpu/simd/neon.h"
#else
#error "Only the sources named *.simd.cpp are compiled for an instruction set"
#endif

namespace pyacl::cpu::PYACL_TARGET {

// kLanes<float> elements of any type of up to 16 bits, or of float.
template <class T>
PYACL_INLINE Vec<float> load_float(const T* source) {
  if constexpr (std::is_same_v<T, float>) {
    return load(source);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    return as<float>(load_wide<uint32_t>(reinterpret_cast<const uint16_t*>(source)) << 16);
  } else {
    static_assert(sizeof(T) <= 2);
    return convert<float>(load_wide<int32_t>(source));
  }
}

// The way back, to nearest with ties to even. Integers saturate; for them `v` must fit in int32.
template <class T>
PYACL_INLINE void store_float(T* target, Vec<float> v) {
  if constexpr (std::is_same_v<T, float>) {
    store(target, v);
  } else if constexpr (std::is_same_v<T, BFloat16>) {
    const Vec<uint32_t> bits = as<uint32_t>(v), rounded = bits + 0x7fff + (bits >> 16 & 1);
    store_narrow(reinterpret_cast<uint16_t*>(target),
                 as<int32_t>((v != v ? bits | 0x400000 : rounded) >> 16));
  } else {
    store_narrow(target, round_to_int(v));
  }
}

// Half a vector. The upper half of the result is unspecified.
template <class V>
PYACL_INLINE V load_lower_half(const void* source) {
#if defined(PYACL_TARGET_AVX512)
  return V(_mm512_castsi256_si512(load_as<__m256i>(source)));
#elif defined(PYACL_TARGET_AVX2)
  return V(_mm256_castsi128_si256(load_as<__m128i>(source)));
#elif defined(PYACL_TARGET_NEON)
  return V(splat(load_as<uint64_t>(source)));
#endif
}

namespace picks {

// a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 b0 a1 b1  (Half = 0)  or  a2 b2 a3 b3  (Half = 1)
template <int Half>
constexpr int zip(int lane, int lanes) {
  return Half * lanes / 2 + lane / 2 + lane % 2 * lanes;
}

// The same within each group of four lanes, by blocks of `Block` lanes.
template <int Block, int Half>
constexpr int zip_in_fours(int lane, int lanes) {
  const int block = lane % 4 / Block;
  return lane / 4 * 4 + 2 * Half + block / 2 * Block + lane % Block + block % 2 * lanes;
}

// By blocks of `Block` lanes:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 b0 a2 b2  or  a1 b1 a3 b3
template <int Block, int Phase>
constexpr int alternate(int lane, int lanes) {
  return lane / Block % 2 ? lanes + lane - (1 - Phase) * Block : lane + Phase * Block;
}

// a0 a1 a2 a3  ->  a1 a2 a3 a0  (By = 1)
template <int By>
constexpr int turned(int lane, int lanes) {
  return (lane + By) % lanes;
}

}  // namespace picks

template <int Half, class V>
PYACL_INLINE V zip(V a, V b) {
  return shuffle<picks::zip<Half>>(a, b);
}

// Transposes each 4x4 square of four vectors of 32-bit lanes; no lane leaves its 16 bytes.
//   a0 a1 a2 a3      a0 b0 a1 b1      a0 b0 c0 d0
//   b0 b1 b2 b3  ->  a2 b2 a3 b3  ->  a1 b1 c1 d1
//   c0 c1 c2 c3      c0 d0 c1 d1      a2 b2 c2 d2
//   d0 d1 d2 d3      c2 d2 c3 d3      a3 b3 c3 d3
template <class V>
PYACL_INLINE void transpose_fours(V* rows) {
  using picks::zip_in_fours;
  const V ab0 = shuffle<zip_in_fours<1, 0>>(rows[0], rows[1]),
          ab1 = shuffle<zip_in_fours<1, 1>>(rows[0], rows[1]);
  const V cd0 = shuffle<zip_in_fours<1, 0>>(rows[2], rows[3]),
          cd1 = shuffle<zip_in_fours<1, 1>>(rows[2], rows[3]);
  rows[0] = shuffle<zip_in_fours<2, 0>>(ab0, cd0);
  rows[1] = shuffle<zip_in_fours<2, 1>>(ab0, cd0);
  rows[2] = shuffle<zip_in_fours<2, 0>>(ab1, cd1);
  rows[3] = shuffle<zip_in_fours<2, 1>>(ab1, cd1);
}

// Transposes a square of 32- or 64-bit lanes, by ever larger blocks. The former start with 4x4 squares.
template <class V, int Block = sizeof(Lane<V>) == 4 ? 2 : 1>
PYACL_INLINE void transpose(V* rows) {
  PYACL_UNROLL
  for (int i = 0; i < kLanesOf<V>; ++i) {
    if constexpr (Block == 2 && sizeof(Lane<V>) == 4) {
      if (i % 4 == 0) transpose_fours(rows + i);
    } else if (i / Block % 2 == 0) {
      const V a = rows[i], b = rows[i + Block];
      rows[i] = shuffle<picks::alternate<Block, 0>>(a, b);
      rows[i + Block] = shuffle<picks::alternate<Block, 1>>(a, b);
    }
  }
  if constexpr (2 * Block < kLanesOf<V>) transpose<V, 2 * Block>(rows);
}

}  // namespace pyacl::cpu::PYACL_TARGET
