// Finding a bit in a word.
#pragma once

#include <array>

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// Of each byte, the places of its set bits.
inline constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> places{};
  for (int byte = 0; byte < 256; ++byte)
    for (int bit = 0, found = 0; bit < 8; ++bit)
      if (byte >> bit & 1) places[byte][found++] = uint8_t(bit);
  return places;
}();

// The place of the set bit that has `n` others below it.
PYACL_INLINE int64_t nth_set_bit(uint64_t bits, uint64_t n) {
#ifdef PYACL_TARGET_AVX512  // AMD's older processors with AVX2 take up to hundreds of cycles for this
  return __builtin_ctzll(_pdep_u64(uint64_t{1} << n, bits));
#else
  constexpr uint64_t kOnes = ~uint64_t{0} / 255;
  uint64_t counts = bits - (bits >> 1 & 0x55 * kOnes);
  counts = (counts & 0x33 * kOnes) + (counts >> 2 & 0x33 * kOnes);
  const uint64_t through = ((counts + (counts >> 4)) & 0x0f * kOnes) * kOnes;  // each byte and those before
  const int shift = __builtin_ctzll((through + (127 - n) * kOnes) & 0x80 * kOnes) - 7;
  return shift + kSetBits[bits >> shift & 255][n - (through << 8 >> shift & 255)];
#endif
}

}  // namespace pyacl::cpu::PYACL_TARGET
