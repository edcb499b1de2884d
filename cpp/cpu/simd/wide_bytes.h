// A whole vector of bytes in 16-bit lanes. Which lane holds which byte is the instruction set's own choice:
// NEON widens the low and the high half, and x86 parts the even bytes from the odd.
//
//   times(bytes, factor), plus(wide, bytes)
//   half_sum(a, b)                  (a + b) >> 1, for sums under 2^16
//   narrow_rounded<Shift>(a, b)     the two vectors of a WideBytes, shifted right with ties up
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

struct WideBytes {
  Vec<uint16_t> halves[2];
};

#if defined(PYACL_TARGET_NEON)

PYACL_INLINE WideBytes times(Vec<uint8_t> bytes, uint8_t factor) {
  return {{vmull_u8(vget_low_u8(bytes), vdup_n_u8(factor)), vmull_high_u8(bytes, vdupq_n_u8(factor))}};
}

PYACL_INLINE WideBytes plus(WideBytes wide, Vec<uint8_t> bytes) {
  return {{vaddw_u8(wide.halves[0], vget_low_u8(bytes)), vaddw_high_u8(wide.halves[1], bytes)}};
}

PYACL_INLINE Vec<uint16_t> half_sum(Vec<uint16_t> a, Vec<uint16_t> b) { return vhaddq_u16(a, b); }

template <int Shift>
PYACL_INLINE Vec<uint8_t> narrow_rounded(Vec<uint16_t> low, Vec<uint16_t> high) {
  return vrshrn_high_n_u16(vrshrn_n_u16(low, Shift), high, Shift);
}

#elif defined(PYACL_TARGET_X86)

PYACL_INLINE WideBytes plus(WideBytes wide, Vec<uint8_t> bytes) {
  return {{wide.halves[0] + (as<uint16_t>(bytes) & 0xff), wide.halves[1] + (as<uint16_t>(bytes) >> 8)}};
}

PYACL_INLINE WideBytes times(Vec<uint8_t> bytes, uint8_t factor) {
  const WideBytes wide = plus({}, bytes);
  return {{wide.halves[0] * factor, wide.halves[1] * factor}};
}

PYACL_INLINE Vec<uint16_t> half_sum(Vec<uint16_t> a, Vec<uint16_t> b) { return (a + b) >> 1; }

template <int Shift>
PYACL_INLINE Vec<uint8_t> narrow_rounded(Vec<uint16_t> even, Vec<uint16_t> odd) {
  constexpr uint16_t half = 1 << (Shift - 1);
  return as<uint8_t>((even + half) >> Shift | (odd + half) >> Shift << 8);
}

#endif

}  // namespace pyacl::cpu::PYACL_TARGET
