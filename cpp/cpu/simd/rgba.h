// A pixel of four doubles, as kParts vectors.
//
//   to_part(integers)
//   multiply_add(part, weight, sum)
//   store_pixel(target, parts)        as four bytes, rounded and saturated
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

constexpr int kPartLanes = kLanes<double> < 4 ? kLanes<double> : 4, kParts = 4 / kPartLanes;
using Part = Vec<double, kPartLanes>;

#if defined(PYACL_TARGET_NEON)

PYACL_INLINE Part to_part(Vec<int32_t, kPartLanes> integers) { return to_double(integers); }
PYACL_INLINE Part multiply_add(Part part, double weight, Part sum) { return vfmaq_n_f64(sum, part, weight); }

PYACL_INLINE void store_pixel(uint8_t* target, const Part* parts) {
  store_float(target, vcvt_high_f32_f64(vcvt_f32_f64(parts[0]), parts[1]));
}

#elif defined(PYACL_TARGET_X86)

PYACL_INLINE Part to_part(Vec<int32_t, kPartLanes> integers) { return _mm256_cvtepi32_pd(__m128i(integers)); }
PYACL_INLINE Part multiply_add(Part part, double weight, Part sum) {
  return _mm256_fmadd_pd(part, _mm256_set1_pd(weight), sum);
}

PYACL_INLINE void store_pixel(uint8_t* target, const Part* parts) {
  const __m128i whole = _mm_cvtps_epi32(_mm_min_ps(_mm256_cvtpd_ps(parts[0]), _mm_set1_ps(255))),
                words = _mm_packs_epi32(whole, whole);
  store(target, _mm_cvtsi128_si32(_mm_packus_epi16(words, words)));
}

#endif

}  // namespace pyacl::cpu::PYACL_TARGET
