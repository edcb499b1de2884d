// The integer instructions of the 8-bit scale on AVX2 and AVX-512. fixed_point.h says what each means.
#pragma once

#include "cpu/simd/fixed_point_vectors.h"

#ifdef PYACL_TARGET_AVX512
#define PYACL_X86(name, a, b) _mm512_##name(__m512i(a), __m512i(b))
#else
#define PYACL_X86(name, a, b) _mm256_##name(__m256i(a), __m256i(b))
#endif

namespace pyacl::cpu::PYACL_TARGET::fixed {

// Both multiplies sum neighbouring lanes, so two taps are zipped:  a0 b0 a1 b1 ...
struct BytePairs {
  Bytes halves[2];
};
struct WordPairs {
  Words halves[2];
};
using ByteWeights = Bytes;
using WordWeights = Words;

constexpr int kPixelOffset = 0;
constexpr int picked_byte(int output, int tap) { return 2 * output + tap; }

template <class V>
PYACL_INLINE auto pair_up(V a, V b) {
  a = settled(a);  // or GCC loads each of them twice
  b = settled(b);
  return std::conditional_t<sizeof(Lane<V>) == 1, BytePairs, WordPairs>{
      {zip_groups<0>(a, b), zip_groups<1>(a, b)}};
}

template <int Half>
PYACL_INLINE WordPairs widen(BytePairs pairs) {
  return {
      {Words(zip_groups<0>(pairs.halves[Half], Bytes{})), Words(zip_groups<1>(pairs.halves[Half], Bytes{}))}};
}

PYACL_INLINE ByteWeights byte_weights(const uint32_t* cell) { return Bytes(splat(*cell)); }
PYACL_INLINE WordWeights word_weights(const uint32_t* cell) { return Words(splat(*cell)); }

PYACL_INLINE Words dot_picked(Words sum, Bytes picked, Bytes weights) {
  return wrapping_add(sum, Words(PYACL_X86(maddubs_epi16, picked, weights)));
}

template <int Half>
PYACL_INLINE Words dot(Words sum, BytePairs pairs, ByteWeights weights) {
  return dot_picked(sum, pairs.halves[Half], weights);
}

template <int Half>
PYACL_INLINE Ints dot(Ints sum, WordPairs pairs, WordWeights weights) {
  return wrapping_add(sum, Ints(PYACL_X86(madd_epi16, pairs.halves[Half], weights)));
}

PYACL_INLINE Words rounded_product(Words a, Words b) { return Words(PYACL_X86(mulhrs_epi16, a, b)); }

PYACL_INLINE Words add_rounded(Words sum, Words a, Words b) {
  return wrapping_add(sum, rounded_product(a, b));
}

template <int Phase>
PYACL_INLINE Longs add_long(Longs sum, Ints ints, int32_t weight) {
  return wrapping_add(sum, Longs(PYACL_X86(mul_epi32, as<uint64_t>(ints) >> 32 * Phase, splat(weight))));
}

template <int Tap>
PYACL_INLINE Words picked_tap(Bytes picked) {
  return Words((as<uint16_t>(picked) >> 8 * Tap & 0xff) << 7);
}

PYACL_INLINE Words pack(Ints low, Ints high) { return Words(PYACL_X86(packs_epi32, low, high)); }
PYACL_INLINE Bytes pack(Words low, Words high) { return Bytes(PYACL_X86(packs_epi16, low, high)); }
PYACL_INLINE Bytes pack_unsigned(Words low, Words high) { return Bytes(PYACL_X86(packus_epi16, low, high)); }

template <int Shift>
PYACL_INLINE Bytes pack_levels(Words low, Words high) {
  return pack_unsigned(low >> Shift, high >> Shift);
}

PYACL_INLINE Bytes pick_more(Bytes picked, Bytes windows, Bytes indices) {
  return picked | lookup_groups(windows, indices);
}

#undef PYACL_X86

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
