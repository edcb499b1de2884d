// Shuffles within the 16-byte groups of a vector, and the ways from groups to memory.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// Group `g` of the result is the 16 bytes at row + windows[g].
template <class Offset>
PYACL_INLINE Vec<uint8_t> load_groups(const std::byte* row, const Offset* windows) {
  return load_groups([&](int group) PYACL_INLINED { return row + windows[group]; });
}

// The same 16 bytes in every group.
PYACL_INLINE Vec<uint8_t> load_repeated(const void* source) {
#if defined(PYACL_TARGET_AVX512)
  return as<uint8_t>(_mm512_broadcast_i32x4(load_as<__m128i>(source)));
#elif defined(PYACL_TARGET_AVX2)
  return as<uint8_t>(_mm256_broadcastsi128_si256(load_as<__m128i>(source)));
#elif defined(PYACL_TARGET_NEON)
  return load_as<Bytes16>(source);
#endif
}

template <int Half, int PerGroup>
constexpr int zip_within_groups(int lane, int lanes) {
  const int place = lane % PerGroup;
  return lane - place + Half * PerGroup / 2 + place / 2 + place % 2 * lanes;
}

// In each group:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 b0 a1 b1  (Half = 0)  or  a2 b2 a3 b3  (Half = 1)
template <int Half, class V>
PYACL_INLINE V zip_groups(V a, V b) {
  return shuffle<zip_within_groups<Half, kGroupBytes / sizeof(Lane<V>)>>(a, b);
}

// A round rotates the bits of an element's place, vector number first, to the left by one. So three
// rounds transpose 8x8 words in each group. For 4x4, in two rounds:
//   a0 a1 a2 a3      a0 c0 a1 c1      a0 b0 c0 d0
//   b0 b1 b2 b3  ->  a2 c2 a3 c3  ->  a1 b1 c1 d1
//   c0 c1 c2 c3      b0 d0 b1 d1      a2 b2 c2 d2
//   d0 d1 d2 d3      b2 d2 b3 d3      a3 b3 c3 d3
template <int Rounds, class V, int Count>
PYACL_INLINE void riffle(V (&v)[Count]) {
  PYACL_UNROLL
  for (int round = 0; round < Rounds; ++round) {
    V zipped[Count]{};
    PYACL_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = zip_groups<0>(v[i], v[i + Count / 2]);
      zipped[2 * i + 1] = zip_groups<1>(v[i], v[i + Count / 2]);
    }
    PYACL_UNROLL
    for (int i = 0; i < Count; ++i) v[i] = zipped[i];
  }
}

// What a table's windows are. Bytes are picked from groups. Taps of reals come from a narrow window, which is
// a group too, or on AVX-512 a whole vector. NEON and AVX-512 can also pick from a wide one, of two narrow
// ones.
enum class Windows { groups, narrow, wide };
constexpr bool kHasWideWindows = kVectorBytes != 32;
// Whole vectors hold more than two taps of each lane, and can convert 16-bit elements as they load.
constexpr bool kHasWholeWindows = kVectorBytes == 64;
constexpr int kNarrowWindowBytes = kHasWholeWindows ? kVectorBytes : kGroupBytes;
constexpr int kWidestWindowBytes = (kHasWideWindows ? 2 : 1) * kNarrowWindowBytes;

// A function from picks to the bytes that they name in the windows. With whole vectors, picks name 32-bit
// lanes.
template <Windows Kind>
struct HeldWindow {
  static constexpr bool kIsWhole = Kind != Windows::groups && kHasWholeWindows;
#ifdef PYACL_TARGET_NEON
  uint8x16x2_t both;
#else
  Vec<uint8_t> low, high;
#endif

  // Whole vectors may come from a row of 16-bit elements, whose windows count as if they were floats.
  template <class From = float, class Offset>
  static PYACL_INLINE HeldWindow at(const std::byte* row, const Offset* windows) {
    if constexpr (sizeof(From) == 2) {
      static_assert(kIsWhole);
      const auto* const items = reinterpret_cast<const From*>(row + (windows[0] >> 1));
      return {as<uint8_t>(load_float(items)),
              Kind == Windows::wide ? as<uint8_t>(load_float(items + kLanes<float>)) : Vec<uint8_t>{}};
    }
    const auto* const first = reinterpret_cast<const uint8_t*>(row + windows[0]);
#ifdef PYACL_TARGET_NEON
    return {Kind == Windows::wide ? vld1q_u8_x2(first) : uint8x16x2_t{{load(first)}}};
#else
    if constexpr (!kIsWhole) return {load_groups(row, windows), Vec<uint8_t>{}};
    return {loaded_once(load(first)),
            Kind == Windows::wide ? loaded_once(load(first + kVectorBytes)) : Vec<uint8_t>{}};
#endif
  }

  PYACL_INLINE Vec<uint8_t> operator()(Vec<uint8_t> picks) const {
#if defined(PYACL_TARGET_NEON)
    return Kind == Windows::wide ? vqtbl2q_u8(both, picks) : vqtbl1q_u8(both.val[0], picks);
#else
#ifdef PYACL_TARGET_AVX512
    if constexpr (kIsWhole) {
      const __mmask16 reads = _mm512_testn_epi32_mask(__m512i(picks), __m512i(splat(2 * kLanes<float>)));
      return as<uint8_t>(
          Kind == Windows::wide
              ? _mm512_maskz_permutex2var_epi32(reads, __m512i(low), __m512i(picks), __m512i(high))
              : _mm512_maskz_permutexvar_epi32(reads, __m512i(picks), __m512i(low)));
    }
#endif
    return lookup_groups(low, picks);
#endif
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET
