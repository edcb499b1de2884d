// NEON, as every 64-bit Arm processor has it. simd.h says what each function means.
// The target neon82 is the same with Armv8.2's dot product, rounding multiply-add and float16.
#pragma once

#include <arm_neon.h>

#include "cpu/simd/vector.h"

namespace pyacl::cpu::PYACL_TARGET {

PYACL_INLINE Vec<float> max(Vec<float> a, Vec<float> b) { return vmaxq_f32(a, b); }
PYACL_INLINE Vec<float> min(Vec<float> a, Vec<float> b) { return vminq_f32(a, b); }
PYACL_INLINE Vec<double> max(Vec<double> a, Vec<double> b) { return vmaxq_f64(a, b); }
PYACL_INLINE Vec<double> min(Vec<double> a, Vec<double> b) { return vminq_f64(a, b); }
PYACL_INLINE Vec<float> fma(Vec<float> a, Vec<float> b, Vec<float> c) { return vfmaq_f32(c, a, b); }
PYACL_INLINE Vec<double> fma(Vec<double> a, Vec<double> b, Vec<double> c) { return vfmaq_f64(c, a, b); }
PYACL_INLINE Vec<float> sqrt(Vec<float> v) { return vsqrtq_f32(v); }
PYACL_INLINE Vec<double> sqrt(Vec<double> v) { return vsqrtq_f64(v); }
PYACL_INLINE Vec<float> floor(Vec<float> v) { return vrndmq_f32(v); }
PYACL_INLINE Vec<double> floor(Vec<double> v) { return vrndmq_f64(v); }
PYACL_INLINE Vec<float> round_even(Vec<float> v) { return vrndnq_f32(v); }
PYACL_INLINE Vec<double> round_even(Vec<double> v) { return vrndnq_f64(v); }
PYACL_INLINE Vec<int32_t> round_to_int(Vec<float> v) { return vcvtnq_s32_f32(v); }

PYACL_INLINE Vec<uint16_t> multiply_high(Vec<uint16_t> a, Vec<uint16_t> b) {
  return vuzp2q_u16(uint16x8_t(vmull_u16(vget_low_u16(a), vget_low_u16(b))),
                    uint16x8_t(vmull_high_u16(a, b)));
}

template <class V>
PYACL_INLINE bool any(V mask) {
  return vmaxvq_u32(uint32x4_t(mask)) != 0;
}

template <class To, class From>
PYACL_INLINE Vec<To> load_wide(const From* source) {
  constexpr bool is_signed = std::is_signed_v<From>;
  if constexpr (sizeof(To) == sizeof(From)) {
    return load_as<Vec<To>>(source);
  } else if constexpr (sizeof(To) == 4 && sizeof(From) == 1) {
    const uint32x2_t v = vdup_n_u32(load_as<uint32_t>(source));
    return is_signed ? as<To>(vmovl_s16(vget_low_s16(vmovl_s8(int8x8_t(v)))))
                     : as<To>(vmovl_u16(vget_low_u16(vmovl_u8(uint8x8_t(v)))));
  } else if constexpr (sizeof(To) == 8 && sizeof(From) < 4) {
    return Vec<To>{To(source[0]), To(source[1])};
  } else {
    static_assert(sizeof(To) == 2 * sizeof(From));
    const uint8x8_t v = vld1_u8(reinterpret_cast<const uint8_t*>(source));
    if (sizeof(To) == 2) return is_signed ? as<To>(vmovl_s8(int8x8_t(v))) : as<To>(vmovl_u8(v));
    if (sizeof(To) == 4)
      return is_signed ? as<To>(vmovl_s16(int16x4_t(v))) : as<To>(vmovl_u16(uint16x4_t(v)));
    return is_signed ? as<To>(vmovl_s32(int32x2_t(v))) : as<To>(vmovl_u32(uint32x2_t(v)));
  }
}

template <class To, class V>
PYACL_INLINE Vec<To> narrow(V low, V high) {
  if constexpr (sizeof(To) == 1) {
    const auto a = int16x8_t(low), b = int16x8_t(high);
    return std::is_signed_v<To> ? as<To>(vqmovn_high_s16(vqmovn_s16(a), b))
                                : as<To>(vqmovun_high_s16(vqmovun_s16(a), b));
  } else {
    const auto a = int32x4_t(low), b = int32x4_t(high);
    return std::is_signed_v<To> ? as<To>(vqmovn_high_s32(vqmovn_s32(a), b))
                                : as<To>(vqmovun_high_s32(vqmovun_s32(a), b));
  }
}

template <class To, class V>
PYACL_INLINE void store_narrow(To* target, V v) {
  constexpr bool is_signed = std::is_signed_v<To>;
  if constexpr (sizeof(To) == 2) {
    store(target, is_signed ? uint16x4_t(vqmovn_s32(int32x4_t(v))) : vqmovun_s32(int32x4_t(v)));
  } else {
    const int16x8_t words =
        sizeof(Lane<V>) == 2 ? int16x8_t(v) : vcombine_s16(vqmovn_s32(int32x4_t(v)), vdup_n_s16(0));
    const uint8x8_t bytes = is_signed ? uint8x8_t(vqmovn_s16(words)) : vqmovun_s16(words);
    sizeof(Lane<V>) == 2 ? store(target, bytes) : store(target, vget_lane_u32(uint32x2_t(bytes), 0));
  }
}

PYACL_INLINE Vec<float> load_float(const Half* source) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(reinterpret_cast<const uint16_t*>(source))));
}
PYACL_INLINE void store_float(Half* target, Vec<float> v) {
  store(target, vreinterpret_u16_f16(vcvt_f16_f32(v)));
}

PYACL_INLINE Vec<double> to_double(Vec<float, 2> v) { return vcvt_f64_f32(v); }
PYACL_INLINE Vec<double> to_double(Vec<int32_t, 2> v) { return vcvtq_f64_s64(vmovl_s32(v)); }

// uzp1 and uzp2:  a0 a1 a2 a3, b0 b1 b2 b3  ->  a0 a2 b0 b2  or  a1 a3 b1 b3
template <int Phase>
constexpr int pick_every_second(int lane, int) {
  return 2 * lane + Phase;
}

template <int Phase, class V>
PYACL_INLINE V every_second(V a, V b) {
  return shuffle<pick_every_second<Phase>>(a, b);
}

PYACL_INLINE Bytes16 lookup(Bytes16 table, Bytes16 indices) { return vqtbl1q_u8(table, indices); }

// Lane index i becomes the byte indices 4i, 4i+1, 4i+2, 4i+3.
template <class V>
PYACL_INLINE V permute(V table, Vec<int32_t> indices) {
  return V(lookup(Bytes16(table), Bytes16(as<uint32_t>(indices) * 0x04040404u + 0x03020100u)));
}

PYACL_INLINE Vec<uint8_t> lookup_groups(Vec<uint8_t> groups, Vec<uint8_t> picks) {
  return lookup(groups, picks);
}

template <class Source>
PYACL_INLINE Vec<uint8_t> load_groups(Source source) {
  return load_as<Vec<uint8_t>>(source(0));
}

template <class Target>
PYACL_INLINE void store_groups(Target target, Vec<uint8_t> v) {
  store(target(0), v);
}

template <class V>
PYACL_INLINE V load_partial(const void* source, int64_t bytes) {
  V v{};
  copy_few<8>(&v, source, bytes);
  return v;
}

template <class V>
PYACL_INLINE void store_partial(void* target, V v, int64_t bytes) {
  copy_few(target, &v, bytes);
}

template <class T, class V>
PYACL_INLINE V add_pairs(V sums, Vec<std::make_unsigned_t<T>> items) {
  if constexpr (std::is_same_v<T, int8_t>) return V(vpadalq_s8(int16x8_t(sums), int8x16_t(items)));
  if constexpr (std::is_same_v<T, uint8_t>) return vpadalq_u8(sums, items);
  if constexpr (std::is_same_v<T, uint16_t>) return vpadalq_u16(sums, items);
}

template <class T>
PYACL_INLINE auto sum_pairs(Vec<std::make_unsigned_t<T>> items) {
  if constexpr (std::is_same_v<T, int8_t>) return Vec<uint16_t>(vpaddlq_s8(int8x16_t(items)));
  if constexpr (std::is_same_v<T, uint8_t>) return Vec<uint16_t>(vpaddlq_u8(items));
  if constexpr (std::is_same_v<T, uint16_t>) return Vec<uint32_t>(vpaddlq_u16(items));
}

// ld2, ld3 and ld4 give each channel a vector.
template <int Channels>
PYACL_INLINE auto load_channels(const void* pixels) {
  const auto* bytes = static_cast<const uint8_t*>(pixels);
  if constexpr (Channels == 1) {
    struct {
      uint8x16_t val[1];
    } one{vld1q_u8(bytes)};
    return one;
  }
  if constexpr (Channels == 2) return vld2q_u8(bytes);
  if constexpr (Channels == 3) return vld3q_u8(bytes);
  if constexpr (Channels == 4) return vld4q_u8(bytes);
}

template <int Channels>
PYACL_INLINE void store_channels(void* pixels, const Vec<uint8_t> (&v)[Channels]) {
  auto* bytes = static_cast<uint8_t*>(pixels);
  if constexpr (Channels == 1) vst1q_u8(bytes, v[0]);
  if constexpr (Channels == 2) vst2q_u8(bytes, (uint8x16x2_t{{v[0], v[1]}}));
  if constexpr (Channels == 3) vst3q_u8(bytes, (uint8x16x3_t{{v[0], v[1], v[2]}}));
  if constexpr (Channels == 4) vst4q_u8(bytes, (uint8x16x4_t{{v[0], v[1], v[2], v[3]}}));
}

}  // namespace pyacl::cpu::PYACL_TARGET
