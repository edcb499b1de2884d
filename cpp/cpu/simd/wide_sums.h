// Sums of a whole vector of 8- or 16-bit integers, in lanes twice as wide. NEON widens the low and the high
// half, and x86 parts the even lanes from the odd.
//
//   WideSums<T>::of(first, count)   `count` vectors of T will be added to `first`
//   WideSums<T>::of(items)          for unsigned ones
//   sums.plus(items), sums.plus(sums)
//   sums.narrowed(f)                f(sums) for each half of the lanes; the results must fit an unsigned T
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class T>
struct WideSums {
  using Level = std::make_unsigned_t<T>;
  using Total = std::make_unsigned_t<SignedOfSize<2 * sizeof(T)>>;
  using Items = Vec<Level>;
  using Wide = Vec<Total>;

#if defined(PYACL_TARGET_NEON)
  Wide low, high;

  static PYACL_INLINE WideSums of(Wide first, int64_t) { return {first, first}; }

  static PYACL_INLINE WideSums of(Items items) {
    if constexpr (sizeof(T) == 1) {
      return {vmovl_u8(vget_low_u8(items)), vmovl_high_u8(items)};
    } else {
      return {vmovl_u16(vget_low_u16(items)), vmovl_high_u16(items)};
    }
  }

  PYACL_INLINE WideSums plus(Items items) const {
    if constexpr (std::is_same_v<T, uint8_t>) {
      return {vaddw_u8(low, vget_low_u8(items)), vaddw_high_u8(high, items)};
    } else if constexpr (std::is_same_v<T, int8_t>) {
      return {Wide(vaddw_s8(int16x8_t(low), vget_low_s8(int8x16_t(items)))),
              Wide(vaddw_high_s8(int16x8_t(high), int8x16_t(items)))};
    } else {
      static_assert(std::is_unsigned_v<T>);
      return {vaddw_u16(low, vget_low_u16(items)), vaddw_high_u16(high, items)};
    }
  }

  PYACL_INLINE WideSums plus(WideSums other) const { return {low + other.low, high + other.high}; }

  template <class Function>
  PYACL_INLINE Items narrowed(const Function& f) const {
    return every_second<0>(as<Level>(f(low)), as<Level>(f(high)));
  }

#elif defined(PYACL_TARGET_X86)
  // `both` adds up  even + (odd << kBits),  so the even sum is what is left of it in the end.
  Wide both, odd;
  static constexpr int kBits = 8 * sizeof(T);
  static constexpr Level kSign = Level(std::is_signed_v<T> << (kBits - 1));

  static PYACL_INLINE WideSums of(Wide first, int64_t count) {
    first -= Total(kSign * count);
    return {first + (first << kBits), first};
  }

  static PYACL_INLINE WideSums of(Items items) {
    const Wide pairs = loaded_once(as<Total>(items ^ kSign));
    return {pairs, pairs >> kBits};
  }

  PYACL_INLINE WideSums plus(Items items) const { return plus(of(items)); }
  PYACL_INLINE WideSums plus(WideSums other) const { return {both + other.both, odd + other.odd}; }

  template <class Function>
  PYACL_INLINE Items narrowed(const Function& f) const {
    return as<Level>(f(both - (odd << kBits)) | f(odd) << kBits);
  }
#endif
};

}  // namespace pyacl::cpu::PYACL_TARGET
