// The two 16-bit float formats. Both convert from float by rounding to nearest, ties to even.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace pyacl {

template <class To, class From>
inline To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

struct Half {
  static constexpr uint16_t kInfinity = 0x7c00;
  uint16_t bits;

  Half() = default;

  explicit Half(float value) {
    const uint32_t word = bit_cast<uint32_t>(value), magnitude = word & 0x7fffffff;
    uint32_t result;
    if (magnitude >= 0x47800000) {  // 65536 and up
      result = magnitude > 0x7f800000 ? 0x7e00 : kInfinity;
    } else if (magnitude < 0x38800000) {  // subnormal: adding 0.5 rounds to a multiple of 2^-24
      result = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) - 0x3f000000;
    } else {
      result = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
    }
    bits = uint16_t(result | (word >> 16 & 0x8000));
  }

  operator float() const {
    const uint32_t sign = uint32_t(bits & 0x8000) << 16, magnitude = bits & 0x7fff;
    if (magnitude >= kInfinity) return bit_cast<float>(sign | 0x7f800000 | magnitude << 13);
    if (magnitude >= 0x400) return bit_cast<float>(sign | ((magnitude << 13) + 0x38000000));
    return bit_cast<float>(sign | bit_cast<uint32_t>(float(magnitude) * 0x1p-24f));
  }
};

struct BFloat16 {
  static constexpr uint16_t kInfinity = 0x7f80;
  uint16_t bits;

  BFloat16() = default;

  explicit BFloat16(float value) {
    const uint32_t word = bit_cast<uint32_t>(value);
    bits = uint16_t(value != value ? word >> 16 | 0x40 : (word + 0x7fff + (word >> 16 & 1)) >> 16);
  }

  operator float() const { return bit_cast<float>(uint32_t(bits) << 16); }
};

template <class T>
constexpr bool is_half_v = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

}  // namespace pyacl
