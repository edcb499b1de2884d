#include "cpu/preprocess/colours.h"

#include "cpu/simd/fixed_point.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using fixed::add_rounded;
using fixed::Bytes;
using fixed::Words;

// Bytes that lie `Step` apart, each as the high byte of a word.
template <int Step>
PYACL_INLINE Vec<uint16_t> load_high(const uint8_t* samples) {
  using V = Vec<uint16_t>;
  if constexpr (Step == 1) return load_wide<uint16_t>(samples) << 8;
  if constexpr (Step == 2) return load_as<V>(samples) << 8;
  if constexpr (Step == 4)
    return every_second<0>(load_as<V>(samples), load_as<V>(samples + kVectorBytes)) << 8;
}

// In each group:  0 2 4 ... 1 3 5 ...  ->  0 1 2 3 ...
constexpr int evens_between_odds(int byte, int) { return byte / 16 * 16 + byte % 16 / 2 + byte % 2 * 8; }

// Even pixels and odd ones have a vector each, which puts each beside its chroma with no shuffle.
template <int LumaStep, int ChromaStep, bool SharesChroma>
int64_t convert_yuv(const YuvRow& given, const YuvRule& rule) {
  constexpr int kBits = YuvRule::kFractionBits, kPairStep = SharesChroma ? ChromaStep : 2 * ChromaStep;
  const YuvRow row = given;
  const int64_t covered = (row.width - 2) & ~int64_t{1};
  if (covered < kVectorBytes) return 0;
  const Words least = splat(int16_t(rule.least_luma * 128)), luma = splat(rule.luma);
  const Words bias = splat(int16_t(rule.bias - (128 << kBits)));  // for the signed saturation of `pack`
  const Words red_of_v = splat(rule.red_of_v), green_of_u = splat(rule.green_of_u),
              green_of_v = splat(rule.green_of_v), blue_of_u = splat(rule.blue_of_u);
  for (int64_t next = 0; next < covered; next += kVectorBytes) {
    const int64_t x = std::min(next, covered - kVectorBytes);
    Words sums[2][3], colours[3];
    PYACL_UNROLL
    for (int odd = 0; odd < 2; ++odd) {
      if (!odd || !SharesChroma) {
        const int64_t at = x / 2 * kPairStep + odd * ChromaStep;
        const auto u = Words(load_high<kPairStep>(row.u + at) ^ 0x8000),
                   v = Words(load_high<kPairStep>(row.v + at) ^ 0x8000);
        colours[0] = add_rounded(bias, v, red_of_v);
        colours[1] = add_rounded(add_rounded(bias, u, green_of_u), v, green_of_v);
        colours[2] = add_rounded(bias, u, blue_of_u);
      }
      const auto y = Words(load_high<2 * LumaStep>(row.y + (x + odd) * LumaStep) >> 1);
      const Words grey = add_rounded(Words{}, max(y, least), luma);
      PYACL_UNROLL
      for (int plane = 0; plane < 3; ++plane) sums[odd][plane] = (grey + colours[plane]) >> kBits;
    }
    PYACL_UNROLL
    for (int plane = 0; plane < 3; ++plane) {
      const Bytes levels = fixed::pack(sums[0][plane], sums[1][plane]) ^ 0x80;
      store(row.planes[plane] + x, shuffle<evens_between_odds>(levels, levels));
    }
  }
  return covered;
}

}  // namespace

YuvLoop yuv_loop(int64_t luma_step, int64_t chroma_step, int column_shift) {
  if (luma_step == 1 && chroma_step == 1)
    return column_shift ? convert_yuv<1, 1, true> : convert_yuv<1, 1, false>;
  if (luma_step == 1 && chroma_step == 2)
    return column_shift ? convert_yuv<1, 2, true> : convert_yuv<1, 2, false>;
  return luma_step == 2 && chroma_step == 4 && column_shift ? convert_yuv<2, 4, true> : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
