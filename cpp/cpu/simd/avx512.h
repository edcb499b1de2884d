// AVX-512 F, BW, DQ and VL. simd.h says what each function means.
#pragma once

#include "cpu/simd/x86.h"

namespace pyacl::cpu::avx512 {

constexpr int kRoundDown = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

PYACL_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return _mm512_max_ps(a, b); }
PYACL_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return _mm512_min_ps(a, b); }
PYACL_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return _mm512_max_pd(a, b); }
PYACL_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return _mm512_min_pd(a, b); }
PYACL_INLINE Vec<float> fma(Vec<float> a, Vec<float> b, Vec<float> c) { return _mm512_fmadd_ps(a, b, c); }
PYACL_INLINE Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) { return _mm512_fmadd_pd(a, b, c); }
PYACL_INLINE Vec<float> sqrt(Vec<float> v) { return _mm512_sqrt_ps(v); }
PYACL_INLINE Vec<double> sqrt(Vec<double> v) { return _mm512_sqrt_pd(v); }
PYACL_INLINE Vec<float> floor(Vec<float> v) { return _mm512_roundscale_ps(v, kRoundDown); }
PYACL_INLINE Vec<double> floor(Vec<double> v) { return _mm512_roundscale_pd(v, kRoundDown); }
PYACL_INLINE Vec<float> round_even(Vec<float> v) { return _mm512_roundscale_ps(v, _MM_FROUND_NO_EXC); }
PYACL_INLINE Vec<double> round_even(Vec<double> v) { return _mm512_roundscale_pd(v, _MM_FROUND_NO_EXC); }
PYACL_INLINE Vec<int32_t> round_to_int(Vec<float> v) { return as<int32_t>(_mm512_cvtps_epi32(v)); }

PYACL_INLINE Vec<uint16_t> multiply_high(Vec<uint16_t> a, Vec<uint16_t> b) {
  return as<uint16_t>(_mm512_mulhi_epu16(__m512i(a), __m512i(b)));
}

template <class T>
PYACL_INLINE auto sum_pairs(Vec<std::make_unsigned_t<T>> items) {
  [[maybe_unused]] const __m512i ones = _mm512_set1_epi8(1), bits = __m512i(items);
  if constexpr (sizeof(T) == 2) return (as<uint32_t>(items) & 0xffff) + (as<uint32_t>(items) >> 16);
  if constexpr (sizeof(T) == 1)
    return as<uint16_t>(std::is_signed_v<T> ? _mm512_maddubs_epi16(ones, bits)
                                            : _mm512_maddubs_epi16(bits, ones));
}

template <class T, class V>
PYACL_INLINE V add_pairs(V sums, Vec<std::make_unsigned_t<T>> items) {
  return sums + sum_pairs<T>(items);
}

template <class V>
PYACL_INLINE bool any(V mask) {
  return _mm512_test_epi32_mask(__m512i(mask), __m512i(mask)) != 0;
}

template <class To, class From>
PYACL_INLINE Vec<To> load_wide(const From* source) {
  constexpr bool is_signed = std::is_signed_v<From>;
  if constexpr (sizeof(To) == sizeof(From)) {
    return load_as<Vec<To>>(source);
  } else if constexpr (sizeof(To) == 4 && sizeof(From) == 1) {
    const auto v = load_as<__m128i>(source);
    return as<To>(is_signed ? _mm512_cvtepi8_epi32(v) : _mm512_cvtepu8_epi32(v));
  } else if constexpr (sizeof(To) == 8 && sizeof(From) == 1) {
    const __m128i v = _mm_cvtsi64_si128(load_as<int64_t>(source));
    return as<To>(is_signed ? _mm512_cvtepi8_epi64(v) : _mm512_cvtepu8_epi64(v));
  } else if constexpr (sizeof(To) == 8 && sizeof(From) == 2) {
    const auto v = load_as<__m128i>(source);
    return as<To>(is_signed ? _mm512_cvtepi16_epi64(v) : _mm512_cvtepu16_epi64(v));
  } else {
    static_assert(sizeof(To) == 2 * sizeof(From));
    const auto v = load_as<__m256i>(source);
    if (sizeof(To) == 2) return as<To>(is_signed ? _mm512_cvtepi8_epi16(v) : _mm512_cvtepu8_epi16(v));
    if (sizeof(To) == 4) return as<To>(is_signed ? _mm512_cvtepi16_epi32(v) : _mm512_cvtepu16_epi32(v));
    return as<To>(is_signed ? _mm512_cvtepi32_epi64(v) : _mm512_cvtepu32_epi64(v));
  }
}

// Packing works within 16-byte quarters, which leaves the eighths out of order:
//   a0 b0 a1 b1 a2 b2 a3 b3  ->  a0 a1 a2 a3 b0 b1 b2 b3
template <class V>
PYACL_INLINE V order_eighths(V v) {
  return V(_mm512_permutexvar_epi64(__m512i(Vec<int64_t>{0, 2, 4, 6, 1, 3, 5, 7}), __m512i(v)));
}

template <class To, class V>
PYACL_INLINE Vec<To> narrow(V low, V high) {
  const auto a = __m512i(low), b = __m512i(high);
  constexpr bool is_signed = std::is_signed_v<To>;
  if (sizeof(To) == 1)
    return order_eighths(as<To>(is_signed ? _mm512_packs_epi16(a, b) : _mm512_packus_epi16(a, b)));
  return order_eighths(as<To>(is_signed ? _mm512_packs_epi32(a, b) : _mm512_packus_epi32(a, b)));
}

template <class To, class V>
PYACL_INLINE void store_narrow(To* target, V v) {
  constexpr bool is_signed = std::is_signed_v<To>;
  if constexpr (sizeof(Lane<V>) == 4 && sizeof(To) == 1) {
    store(target, is_signed ? _mm512_cvtsepi32_epi8(__m512i(v))
                            : _mm512_cvtusepi32_epi8(_mm512_max_epi32(__m512i(v), __m512i{})));
  } else {
    store(target, _mm512_castsi512_si256(__m512i(narrow<To>(v, v))));
  }
}

PYACL_INLINE Vec<float> load_float(const Half* source) { return _mm512_cvtph_ps(load_as<__m256i>(source)); }
PYACL_INLINE void store_float(Half* target, Vec<float> v) { store(target, _mm512_cvtps_ph(v, 0)); }

PYACL_INLINE Vec<double> to_double(Vec<float, 8> v) { return _mm512_cvtps_pd(v); }
PYACL_INLINE Vec<double> to_double(Vec<int32_t, 8> v) { return _mm512_cvtepi32_pd(__m256i(v)); }

// a0 a1 a2 a3 ..., b0 b1 b2 b3 ...  ->  a0 a2 ... b0 b2 ...  or  a1 a3 ... b1 b3 ...
template <int Phase, class V>
PYACL_INLINE V every_second(V a, V b) {
  constexpr int size = sizeof(Lane<V>);
  if constexpr (size == 8) {
    return V(_mm512_permutex2var_epi64(__m512i(a), __m512i(2 * iota<int64_t>() + Phase), __m512i(b)));
  } else if constexpr (size == 4) {
    return V(_mm512_permutex2var_epi32(__m512i(a), __m512i(2 * iota<int32_t>() + Phase), __m512i(b)));
  } else {
    return every_second_by_packing<Phase>(a, b);
  }
}

template <class V>
PYACL_INLINE V permute(V table, Vec<int32_t> indices) {
  return V(_mm512_permutexvar_epi32(__m512i(indices), __m512i(table)));
}

PYACL_INLINE Vec<uint8_t> lookup_groups(Vec<uint8_t> groups, Vec<uint8_t> picks) {
  return as<uint8_t>(_mm512_shuffle_epi8(__m512i(groups), __m512i(picks)));
}

// Picks bytes from anywhere in a vector, or 0 for a pick of 0x80. Only words move that far, so even and odd
// bytes each fetch their word, and then take their half of it.
struct VectorPicks {
  __m512i even_words, odd_words, halves;

  PYACL_INLINE explicit VectorPicks(Vec<uint8_t> picks)
      : even_words(__m512i(as<uint16_t>(picks) >> 1)),
        odd_words(__m512i(as<uint16_t>(picks) >> 9)),
        halves(__m512i((picks & 0x81) | (iota<uint8_t>() & 0x0e))) {}

  PYACL_INLINE Vec<uint8_t> operator()(Vec<uint8_t> bytes) const {
    const __m512i even = _mm512_shuffle_epi8(_mm512_permutexvar_epi16(even_words, __m512i(bytes)), halves);
    return as<uint8_t>(_mm512_mask_shuffle_epi8(even, 0xaaaaaaaaaaaaaaaa,
                                                _mm512_permutexvar_epi16(odd_words, __m512i(bytes)), halves));
  }
};

template <class Source>
PYACL_INLINE Vec<uint8_t> load_groups(Source source) {
  __m512i v = _mm512_broadcast_i32x4(load_as<__m128i>(source(0)));
  v = _mm512_inserti32x4(v, load_as<__m128i>(source(1)), 1);
  v = _mm512_inserti32x4(v, load_as<__m128i>(source(2)), 2);
  return Vec<uint8_t>(_mm512_inserti32x4(v, load_as<__m128i>(source(3)), 3));
}

template <class Target>
PYACL_INLINE void store_groups(Target target, Vec<uint8_t> v) {
  store(target(0), _mm512_castsi512_si128(__m512i(v)));
  store(target(1), _mm512_extracti32x4_epi32(__m512i(v), 1));
  store(target(2), _mm512_extracti32x4_epi32(__m512i(v), 2));
  store(target(3), _mm512_extracti32x4_epi32(__m512i(v), 3));
}

template <class V>
PYACL_INLINE V load_partial(const void* source, int64_t bytes) {
  return V(_mm512_maskz_loadu_epi8(_bzhi_u64(~0ull, unsigned(bytes)), source));
}

template <class V>
PYACL_INLINE void store_partial(void* target, V v, int64_t bytes) {
  _mm512_mask_storeu_epi8(target, _bzhi_u64(~0ull, unsigned(bytes)), __m512i(v));
}

}  // namespace pyacl::cpu::avx512
