// The integer instructions of the 8-bit scale on NEON. fixed_point.h says what each means.
#pragma once

#include "cpu/simd/fixed_point_vectors.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// smlal widens as it accumulates, so two taps need no zipping.
struct BytePairs {
  uint8x16_t a, b;
};
struct WordPairs {
  int16x8_t a, b;
};
struct ByteWeights {
  int8x16_t a, b;
};
using WordWeights = int16x4_t;

// Weights are signed, so pixels are made so too.
constexpr int kPixelOffset = 128;
PYACL_INLINE int8x16_t as_signed(uint8x16_t pixels) { return int8x16_t(pixels ^ 0x80); }

// The first taps of eight outputs, then their second taps:  a0 a1 ... a7 b0 b1 ... b7
constexpr int picked_byte(int output, int tap) { return output + 8 * tap; }

PYACL_INLINE BytePairs pair_up(Bytes a, Bytes b) { return {a, b}; }
PYACL_INLINE WordPairs pair_up(Words a, Words b) { return {a, b}; }

template <int Half>
PYACL_INLINE WordPairs widen(BytePairs pairs) {
  if (Half) return {int16x8_t(vmovl_high_u8(pairs.a)), int16x8_t(vmovl_high_u8(pairs.b))};
  return {int16x8_t(vmovl_u8(vget_low_u8(pairs.a))), int16x8_t(vmovl_u8(vget_low_u8(pairs.b)))};
}

PYACL_INLINE ByteWeights byte_weights(const uint32_t* cell) {
  const int8x16x2_t weights = vld2q_dup_s8(reinterpret_cast<const int8_t*>(cell));
  return {weights.val[0], weights.val[1]};
}
PYACL_INLINE WordWeights word_weights(const uint32_t* cell) { return int16x4_t(vld1_dup_u32(cell)); }

template <int Half>
PYACL_INLINE int16x8_t multiply_add(int16x8_t sum, int8x16_t pixels, int8x16_t weights) {
  return Half ? vmlal_high_s8(sum, pixels, weights)
              : vmlal_s8(sum, vget_low_s8(pixels), vget_low_s8(weights));
}

PYACL_INLINE Words dot_picked(Words sum, Bytes picked, Bytes weights) {
  const int8x16_t pixels = as_signed(picked);
  return multiply_add<1>(multiply_add<0>(sum, pixels, int8x16_t(weights)), pixels, int8x16_t(weights));
}

template <int Half>
PYACL_INLINE Words dot(Words sum, BytePairs pairs, ByteWeights weights) {
  return multiply_add<Half>(multiply_add<Half>(sum, as_signed(pairs.a), weights.a), as_signed(pairs.b),
                            weights.b);
}

template <int Half>
PYACL_INLINE Ints dot(Ints sum, WordPairs pairs, WordWeights weights) {
  if (Half) return vmlal_high_lane_s16(vmlal_high_lane_s16(sum, pairs.a, weights, 0), pairs.b, weights, 1);
  return vmlal_lane_s16(vmlal_lane_s16(sum, vget_low_s16(pairs.a), weights, 0), vget_low_s16(pairs.b),
                        weights, 1);
}

PYACL_INLINE Words rounded_product(Words a, Words b) { return vqrdmulhq_s16(a, b); }

PYACL_INLINE Words add_rounded(Words sum, Words a, Words b) {
#ifdef PYACL_TARGET_NEON82
  // It would saturate. But any product may be 0, so a partial sum has no wider range than the whole one.
  return vqrdmlahq_s16(sum, a, b);
#else
  return wrapping_add(sum, Words(vqrdmulhq_s16(a, b)));
#endif
}

template <int Phase>
PYACL_INLINE Longs add_long(Longs sum, Ints ints, int32_t weight) {
  const int32x2_t lanes = Phase ? vshrn_n_s64(int64x2_t(ints), 32) : vmovn_s64(int64x2_t(ints));
  return Longs(vmlal_n_s32(int64x2_t(sum), lanes, weight));
}

#ifdef PYACL_TARGET_NEON82
// Adds to each lane its four signed bytes, times the first (0) or the last (1) four weights.
template <int Quad>
PYACL_INLINE Ints dot_quads(Ints sum, Bytes quads, Vec<int8_t, 8> weights) {
  return vdotq_lane_s32(sum, int8x16_t(quads), weights, Quad);
}
#endif

template <int Tap>
PYACL_INLINE Words picked_tap(Bytes picked) {
  return Words(Tap ? vshll_high_n_u8(picked, 7) : vshll_n_u8(vget_low_u8(picked), 7));
}

PYACL_INLINE Words pack(Ints low, Ints high) { return narrow<int16_t>(low, high); }
PYACL_INLINE Bytes pack(Words low, Words high) { return Bytes(narrow<int8_t>(low, high)); }

template <int Shift>
PYACL_INLINE Bytes pack_levels(Words low, Words high) {
  return vqshrun_high_n_s16(vqshrun_n_s16(low, Shift), high, Shift);
}

PYACL_INLINE Bytes pick_more(Bytes picked, Bytes windows, Bytes indices) {
  return vqtbx1q_u8(picked, windows, indices);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
