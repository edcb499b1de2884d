// Narrower types in and out of double lanes.
#pragma once

#include <limits>

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// kLanes<double> integers of 8 or 16 bits, as int32. gcc would convert them one by one.
template <class T>
PYACL_INLINE Vec<int32_t, kLanes<double>> widen_half_vector(const T* source) {
  static_assert(sizeof(T) == 2 || std::is_unsigned_v<T>);
#if defined(PYACL_TARGET_AVX512)
  if (sizeof(T) == 1) return as<int32_t>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load_as<int64_t>(source))));
  const auto words = load_as<__m128i>(source);
  return as<int32_t>(std::is_signed_v<T> ? _mm256_cvtepi16_epi32(words) : _mm256_cvtepu16_epi32(words));
#elif defined(PYACL_TARGET_AVX2)
  if (sizeof(T) == 1) return as<int32_t>(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(load_as<int32_t>(source))));
  const __m128i words = _mm_cvtsi64_si128(load_as<int64_t>(source));
  return as<int32_t>(std::is_signed_v<T> ? _mm_cvtepi16_epi32(words) : _mm_cvtepu16_epi32(words));
#elif defined(PYACL_TARGET_NEON)
  return Vec<int32_t, 2>{source[0], source[1]};
#endif
}

// In the lower half of a vector, and again in the upper.
PYACL_INLINE Vec<float> to_float(Vec<double> v) {
#if defined(PYACL_TARGET_AVX512)
  return _mm512_broadcast_f32x8(_mm512_cvtpd_ps(v));
#elif defined(PYACL_TARGET_AVX2)
  return _mm256_set_m128(_mm256_cvtpd_ps(v), _mm256_cvtpd_ps(v));
#elif defined(PYACL_TARGET_NEON)
  return vcombine_f32(vcvt_f32_f64(v), vcvt_f32_f64(v));
#endif
}

// kLanes<double> elements, as float for a float type, or as the int32 with an integer's bits, zero-extended.
template <class T>
PYACL_INLINE auto load_half_vector(const T* source) {
  constexpr int lanes = kLanes<double>;
  using Result = Vec<std::conditional_t<std::is_integral_v<T>, int32_t, float>, lanes>;
  if constexpr (sizeof(T) == 4) {
    return load_as<Result>(source);
  } else if constexpr (std::is_same_v<T, Half>) {
    Vec<uint32_t, lanes> pairs{};
    std::memcpy(&pairs, source, lanes * sizeof(T));
    const Vec<float> values = load_float(reinterpret_cast<const Half*>(&pairs));
    return load_as<Result>(&values);
  } else {
    using Bits = std::make_unsigned_t<SignedOfSize<sizeof(T)>>;
    const auto bits = as<uint32_t>(widen_half_vector(reinterpret_cast<const Bits*>(source)));
    return Result(std::is_integral_v<T> ? bits : bits << 16);
  }
}

// Stores kLanes<double> elements: floats rounded from float32, or the low bits of int32 lanes.
template <class T, class V>
PYACL_INLINE void store_half_vector(T* target, V v) {
  if constexpr (sizeof(T) == 4) {
    store(target, v);
  } else if constexpr (std::is_integral_v<T>) {
    store(target, convert<T>(v));
  } else {
    T items[kLanes<float>];
    store_float(items, load_lower_half<Vec<float>>(&v));
    std::memcpy(target, items, kLanes<double> * sizeof(T));
  }
}

// Whole numbers convert through the fraction bits of a power of two.
constexpr uint64_t kBitsOfTwoToThe52 = 0x4330000000000000, kBitsOfTwoToThe84 = 0x4530000000000000;

// The nearest doubles to `v - offset`, where `offset` is 0, 2^31 or 2^63.
PYACL_INLINE Vec<double> whole_to_double(Vec<uint64_t> v, double offset = 0) {
  const Vec<double> high = as<double>(v >> 32 | kBitsOfTwoToThe84) - (0x1p84 + 0x1p52) - offset;
  return high + as<double>((v & 0xffffffff) | kBitsOfTwoToThe52);
}

// The nearest integers to `v`, which is from 0 to 2^52.
PYACL_INLINE Vec<uint64_t> small_to_whole(Vec<double> v) {
  return as<uint64_t>(v + 0x1p52) - kBitsOfTwoToThe52;
}

// Adding it to a smaller double rounds that to even, and leaves the integer in the low bits.
constexpr double kRounder = 0x1.8p52;

template <class T>
PYACL_INLINE Vec<double> long_to_double(Vec<T> v) {
#ifdef PYACL_TARGET_AVX2
  // Each half becomes the mantissa of a double:  high low  ->  2^84 + high * 2^32,  2^52 + low
  constexpr uint64_t kSign = std::is_signed_v<T> ? 0x80000000 : 0;
  const Vec<double> high = as<double>(as<uint64_t>(v) >> 32 ^ (0x4530000000000000 | kSign));
  const Vec<double> low = as<double>(_mm256_blend_epi32(__m256i(v), __m256i(splat(0x1p52)), 0xaa));
  return high - (0x1p84 + 0x1p52 + 0x1p32 * kSign) + low;
#else
  return convert<double>(v);
#endif
}

// Rounds to even and saturates.
template <class T>
PYACL_INLINE Vec<T> double_to_long(Vec<double> v) {
  constexpr double kPastHighest = std::is_signed_v<T> ? 0x1p63 : 0x1p64;
  v = max(v, splat(double(std::numeric_limits<T>::min())));
  const auto saturates = v >= kPastHighest;
#ifdef PYACL_TARGET_AVX2
  const Vec<double> high = fma(v, splat(0x1p-32), splat(kRounder));
  const Vec<double> low = fma(high - kRounder, splat(-0x1p32), v) + kRounder;
  const Vec<T> whole = as<T>((as<uint64_t>(high) << 32) + as<uint64_t>(low) - as<uint64_t>(splat(kRounder)));
#else
  const Vec<T> whole = convert<T>(round_even(saturates ? Vec<double>{} : v));
#endif
  return saturates ? splat(std::numeric_limits<T>::max()) : whole;
}

// Rounds to even and saturates, for T of up to 32 bits. The results are the even lanes.
template <class T>
PYACL_INLINE Vec<int32_t> double_to_even_lanes(Vec<double> v) {
  using Limits = std::numeric_limits<T>;
  return as<int32_t>(min(max(v, splat(double(Limits::min()))), splat(double(Limits::max()))) + kRounder);
}

}  // namespace pyacl::cpu::PYACL_TARGET
