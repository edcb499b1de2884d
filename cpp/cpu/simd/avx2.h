// AVX2, with FMA and F16C. simd.h says what each function means.
#pragma once

#include "cpu/simd/x86.h"

namespace pyacl::cpu::avx2 {

PYACL_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return _mm256_max_ps(a, b); }
PYACL_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return _mm256_min_ps(a, b); }
PYACL_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return _mm256_max_pd(a, b); }
PYACL_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return _mm256_min_pd(a, b); }
PYACL_INLINE Vec<float> fma(Vec<float> a, Vec<float> b, Vec<float> c) { return _mm256_fmadd_ps(a, b, c); }
PYACL_INLINE Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm256_fmadd_pd(a, b, c); }
PYACL_INLINE Vec<float> sqrt(Vec<float> v) { return _mm256_sqrt_ps(v); }
PYACL_INLINE Vec<double> sqrt(Vec<double> v) { return _mm256_sqrt_pd(v); }
PYACL_INLINE Vec<float> floor(Vec<float> v) { return _mm256_floor_ps(v); }
PYACL_INLINE Vec<double> floor(Vec<double> v) { return _mm256_floor_pd(v); }
PYACL_INLINE Vec<float> round_even(Vec<float> v) { return _mm256_round_ps(v, _MM_FROUND_NO_EXC); }
PYACL_INLINE Vec<double> round_even(Vec<double> v) { return _mm256_round_pd(v, _MM_FROUND_NO_EXC); }
PYACL_INLINE Vec<int32_t> round_to_int(Vec<float> v) { return as<int32_t>(_mm256_cvtps_epi32(v)); }

PYACL_INLINE Vec<uint16_t> multiply_high(Vec<uint16_t> a, Vec<uint16_t> b) {
  return as<uint16_t>(_mm256_mulhi_epu16(__m256i(a), __m256i(b)));
}

template <class T>
PYACL_INLINE auto sum_pairs(Vec<std::make_unsigned_t<T>> items) {
  [[maybe_unused]] const __m256i ones = _mm256_set1_epi8(1), bits = __m256i(items);
  if constexpr (sizeof(T) == 2) return (as<uint32_t>(items) & 0xffff) + (as<uint32_t>(items) >> 16);
  if constexpr (sizeof(T) == 1)
    return as<uint16_t>(std::is_signed_v<T> ? _mm256_maddubs_epi16(ones, bits)
                                            : _mm256_maddubs_epi16(bits, ones));
}

template <class T, class V>
PYACL_INLINE V add_pairs(V sums, Vec<std::make_unsigned_t<T>> items) {
  return sums + sum_pairs<T>(items);
}

template <class V>
PYACL_INLINE bool any(V mask) {
  return _mm256_movemask_epi8(__m256i(mask)) != 0;
}

template <class To, class From>
PYACL_INLINE Vec<To> load_wide(const From* source) {
  constexpr bool is_signed = std::is_signed_v<From>;
  if constexpr (sizeof(To) == sizeof(From)) {
    return load_as<Vec<To>>(source);
  } else if constexpr (sizeof(To) == 4 && sizeof(From) == 1) {
    const __m128i v = _mm_cvtsi64_si128(load_as<int64_t>(source));
    return as<To>(is_signed ? _mm256_cvtepi8_epi32(v) : _mm256_cvtepu8_epi32(v));
  } else if constexpr (sizeof(To) == 8 && sizeof(From) < 4) {
    const __m128i v = sizeof(From) == 1 ? _mm_cvtsi32_si128(load_as<int32_t>(source))
                                        : _mm_cvtsi64_si128(load_as<int64_t>(source));
    if (sizeof(From) == 1) return as<To>(is_signed ? _mm256_cvtepi8_epi64(v) : _mm256_cvtepu8_epi64(v));
    return as<To>(is_signed ? _mm256_cvtepi16_epi64(v) : _mm256_cvtepu16_epi64(v));
  } else {
    static_assert(sizeof(To) == 2 * sizeof(From));
    const auto v = load_as<__m128i>(source);
    if (sizeof(To) == 2) return as<To>(is_signed ? _mm256_cvtepi8_epi16(v) : _mm256_cvtepu8_epi16(v));
    if (sizeof(To) == 4) return as<To>(is_signed ? _mm256_cvtepi16_epi32(v) : _mm256_cvtepu16_epi32(v));
    return as<To>(is_signed ? _mm256_cvtepi32_epi64(v) : _mm256_cvtepu32_epi64(v));
  }
}

// Packing works within 16-byte halves, which leaves the quarters out of order:
//   a.low b.low a.high b.high  ->  a.low a.high b.low b.high
template <class V>
PYACL_INLINE V order_quarters(V v) {
  return V(_mm256_permute4x64_epi64(__m256i(v), 0xd8));
}

template <class To, class V>
PYACL_INLINE Vec<To> narrow(V low, V high) {
  const auto a = __m256i(low), b = __m256i(high);
  constexpr bool is_signed = std::is_signed_v<To>;
  if (sizeof(To) == 1)
    return order_quarters(as<To>(is_signed ? _mm256_packs_epi16(a, b) : _mm256_packus_epi16(a, b)));
  return order_quarters(as<To>(is_signed ? _mm256_packs_epi32(a, b) : _mm256_packus_epi32(a, b)));
}

template <class To, class V>
PYACL_INLINE void store_narrow(To* target, V v) {
  __m128i a = _mm256_castsi256_si128(__m256i(v)), b = _mm256_extracti128_si256(__m256i(v), 1);
  constexpr bool is_signed = std::is_signed_v<To>;
  if constexpr (sizeof(To) == 2) {
    store(target, is_signed ? _mm_packs_epi32(a, b) : _mm_packus_epi32(a, b));
  } else {
    if (sizeof(Lane<V>) == 4) a = b = _mm_packs_epi32(a, b);
    const __m128i bytes = is_signed ? _mm_packs_epi16(a, b) : _mm_packus_epi16(a, b);
    std::memcpy(target, &bytes, kLanesOf<V>);
  }
}

PYACL_INLINE Vec<float> load_float(const Half* source) { return _mm256_cvtph_ps(load_as<__m128i>(source)); }
PYACL_INLINE void store_float(Half* target, Vec<float> v) { store(target, _mm256_cvtps_ph(v, 0)); }

PYACL_INLINE Vec<double> to_double(Vec<float, 4> v) { return _mm256_cvtps_pd(v); }
PYACL_INLINE Vec<double> to_double(Vec<int32_t, 4> v) { return _mm256_cvtepi32_pd(__m128i(v)); }

// Within each half, then order_quarters:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 a2 b0 b2  or  a1 a3 b1 b3
template <int Phase, class V>
PYACL_INLINE V every_second(V a, V b) {
  constexpr int size = sizeof(Lane<V>);
  if constexpr (size == 8) {
    return order_quarters(V(_mm256_shuffle_pd(__m256d(a), __m256d(b), Phase ? 15 : 0)));
  } else if constexpr (size == 4) {
    return order_quarters(V(_mm256_shuffle_ps(__m256(a), __m256(b), Phase ? 0xdd : 0x88)));
  } else {
    return every_second_by_packing<Phase>(a, b);
  }
}

template <class V>
PYACL_INLINE V permute(V table, Vec<int32_t> indices) {
  return V(_mm256_permutevar8x32_epi32(__m256i(table), __m256i(indices)));
}

PYACL_INLINE Vec<uint8_t> lookup_groups(Vec<uint8_t> groups, Vec<uint8_t> picks) {
  return as<uint8_t>(_mm256_shuffle_epi8(__m256i(groups), __m256i(picks)));
}

template <class Source>
PYACL_INLINE Vec<uint8_t> load_groups(Source source) {
  const __m256i low = _mm256_castsi128_si256(load_as<__m128i>(source(0)));
  return Vec<uint8_t>(_mm256_inserti128_si256(low, load_as<__m128i>(source(1)), 1));
}

template <class Target>
PYACL_INLINE void store_groups(Target target, Vec<uint8_t> v) {
  store(target(0), _mm256_castsi256_si128(__m256i(v)));
  store(target(1), _mm256_extracti128_si256(__m256i(v), 1));
}

template <class V>
PYACL_INLINE V load_partial(const void* source, int64_t bytes) {
  if (bytes % 4 == 0) {
    return V(_mm256_maskload_epi32(static_cast<const int*>(source),
                                   __m256i(iota<int32_t>() < int32_t(bytes / 4))));
  }
  V v{};
  copy_few<16>(&v, source, bytes);
  return v;
}

// A masked store is slower than this on AMD's processors.
template <class V>
PYACL_INLINE void store_partial(void* target, V v, int64_t bytes) {
  copy_few(target, &v, bytes);
}

}  // namespace pyacl::cpu::avx2
