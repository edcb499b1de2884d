// Joins neighbouring lanes:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a01 a23 b01 b23
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

template <int Phase>
constexpr int third_of_two(int lane, int lanes) {
  return 3 * lane + Phase < 2 * lanes ? 3 * lane + Phase : 0;
}
template <int Phase>
constexpr int third_of_last(int lane, int lanes) {
  return 3 * lane + Phase < 2 * lanes ? lane : 3 * lane + Phase - lanes;
}

// Lanes Phase, Phase + 3, ... of three vectors in a row.
template <int Phase, class V>
PYACL_INLINE V every_third(V a, V b, V c) {
  return shuffle<third_of_last<Phase>>(shuffle<third_of_two<Phase>>(a, b), c);
}

#ifdef PYACL_TARGET_NEON

constexpr bool kMaxKeepsNan = true;

template <class V>
PYACL_INLINE V pairwise_max(V a, V b) {
  using T = Lane<V>;
  if constexpr (std::is_same_v<T, uint8_t>) return vpmaxq_u8(a, b);
  if constexpr (std::is_same_v<T, int8_t>) return vpmaxq_s8(a, b);
  if constexpr (std::is_same_v<T, uint16_t>) return vpmaxq_u16(a, b);
  if constexpr (std::is_same_v<T, int16_t>) return vpmaxq_s16(a, b);
  if constexpr (std::is_same_v<T, int32_t>) return vpmaxq_s32(a, b);
  if constexpr (std::is_same_v<T, float>) return vpmaxq_f32(a, b);
  if constexpr (sizeof(T) == 8) return max(every_second<0>(a, b), every_second<1>(a, b));
}

PYACL_INLINE Vec<uint8_t> pairwise_min(Vec<uint8_t> a, Vec<uint8_t> b) { return vpminq_u8(a, b); }

PYACL_INLINE Vec<uint16_t> pairwise_add(Vec<uint16_t> a, Vec<uint16_t> b) { return vpaddq_u16(a, b); }
PYACL_INLINE Vec<uint32_t> pairwise_add(Vec<uint32_t> a, Vec<uint32_t> b) { return vpaddq_u32(a, b); }
PYACL_INLINE Vec<uint64_t> pairwise_add(Vec<uint64_t> a, Vec<uint64_t> b) { return vpaddq_u64(a, b); }
PYACL_INLINE Vec<float> pairwise_add(Vec<float> a, Vec<float> b) { return vpaddq_f32(a, b); }
PYACL_INLINE Vec<double> pairwise_add(Vec<double> a, Vec<double> b) { return vpaddq_f64(a, b); }

#elif defined(PYACL_TARGET_X86)

constexpr bool kMaxKeepsNan = false;

template <class V, class Join>
PYACL_INLINE V pairwise(V a, V b, const Join& join) {
  constexpr int size = sizeof(Lane<V>);
  if constexpr (size <= 2) {
    // Each pair's result forms in its upper lane:  a0 a1 a2 a3  with  0 a0 0 a2
    using Pair = std::conditional_t<size == 1, uint16_t, uint32_t>;
    return every_second<1>(join(a, V(as<Pair>(a) << 8 * size)), join(b, V(as<Pair>(b) << 8 * size)));
  } else {
#ifdef PYACL_TARGET_AVX2
    // Joining first leaves one vector to put in order, not two.
    if (size == 8)
      return order_quarters(
          join(V(_mm256_unpacklo_pd(__m256d(a), __m256d(b))), V(_mm256_unpackhi_pd(__m256d(a), __m256d(b)))));
    return order_quarters(join(V(_mm256_shuffle_ps(__m256(a), __m256(b), 0x88)),
                               V(_mm256_shuffle_ps(__m256(a), __m256(b), 0xdd))));
#else
    return join(every_second<0>(a, b), every_second<1>(a, b));
#endif
  }
}

template <class V>
PYACL_INLINE V pairwise_max(V a, V b) {
  return pairwise(a, b, [](V x, V y) PYACL_INLINED { return max(x, y); });
}

template <class V>
PYACL_INLINE V pairwise_min(V a, V b) {
  return pairwise(a, b, [](V x, V y) PYACL_INLINED { return min(x, y); });
}

template <class V>
PYACL_INLINE V pairwise_add(V a, V b) {
  return pairwise(a, b, [](V x, V y) PYACL_INLINED { return x + y; });
}

#endif

}  // namespace pyacl::cpu::PYACL_TARGET
