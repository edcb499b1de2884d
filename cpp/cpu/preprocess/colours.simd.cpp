#include "cpu/preprocess/colours.h"

#include "cpu/simd/fixed_point.h"
#include "cpu/simd/triples.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using fixed::add_rounded;
using fixed::Bytes;
using fixed::rounded_product;
using fixed::Words;

// Samples that lie `Step` apart, each in the low end of a word.
template <class Sample, int Step>
PYACL_INLINE Vec<uint16_t> load_spaced(const std::byte* samples) {
  constexpr int bytes = Step * sizeof(Sample);
  if constexpr (bytes == 1) return load_wide<uint16_t>(reinterpret_cast<const uint8_t*>(samples));
  if constexpr (bytes == 2) return load_as<Vec<uint16_t>>(samples);
  if constexpr (bytes > 2)
    return every_second<0>(load_spaced<Sample, Step / 2>(samples),
                           load_spaced<Sample, Step / 2>(samples + bytes * kLanes<uint16_t> / 2));
}

// The same, shifted up to fill the word.
template <class Sample, int Step>
PYACL_INLINE Vec<uint16_t> load_filled(const std::byte* samples, int spare_bits) {
  const Vec<uint16_t> low = load_spaced<Sample, Step>(samples);
  return sizeof(Sample) == 1 ? low << 8 : min(low, splat(uint16_t(0xffff >> spare_bits))) << spare_bits;
}

// In each group:  0 2 4 ... 1 3 5 ...  ->  0 1 2 3 ...
constexpr int evens_between_odds(int byte, int) { return byte / 16 * 16 + byte % 16 / 2 + byte % 2 * 8; }

// Even pixels and odd ones have a vector each, which puts each beside its chroma with no shuffle.
template <class Sample, int LumaStep, int ChromaStep, bool SharesChroma, int Rows>
int64_t convert_rows(const YuvRow& given, const YuvRule& rule) {
  constexpr int kBits = YuvRule::kFractionBits, kPairStep = SharesChroma ? ChromaStep : 2 * ChromaStep;
  constexpr int64_t size = sizeof(Sample);
  const YuvRow row = given;
  const int64_t covered = (row.width - (row.may_overrun ? 0 : 2)) & ~int64_t{1};
  if (covered < kVectorBytes) return 0;
  const int spare_bits = rule.spare_bits;
  const Words least = splat(int16_t(rule.least_luma * 128)), luma = splat(rule.luma);
  const Words bias = splat(rule.bias);
  const Words red_of_v = splat(rule.red_of_v), green_of_u = splat(rule.green_of_u),
              green_of_v = splat(rule.green_of_v), blue_of_u = splat(rule.blue_of_u);
  for (int64_t next = 0; next < covered; next += kVectorBytes) {
    const int64_t x = std::min(next, covered - kVectorBytes);
    if (LumaStep == 1) prefetch_nearest(row.u + x / 2 * kPairStep * size, tuning::kPrefetchFar);
    if (ChromaStep == 1) prefetch_nearest(row.v + x / 2 * kPairStep * size, tuning::kPrefetchFar);
    Words colours[2][3];
    PYACL_UNROLL
    for (int odd = 0; odd < 2; ++odd) {
      const int64_t at = (x / 2 * kPairStep + (SharesChroma ? 0 : odd * ChromaStep)) * size;
      const auto u = Words(load_filled<Sample, kPairStep>(row.u + at, spare_bits) ^ 0x8000),
                 v = Words(load_filled<Sample, kPairStep>(row.v + at, spare_bits) ^ 0x8000);
      colours[odd][0] = rounded_product(v, red_of_v);
      colours[odd][1] = add_rounded(rounded_product(u, green_of_u), v, green_of_v);
      colours[odd][2] = rounded_product(u, blue_of_u);
    }
    Bytes levels[Rows][3];
    PYACL_UNROLL
    for (int line = 0; line < Rows; ++line) {
      const std::byte* const samples = row.y + line * row.lines.source_step + x * LumaStep * size;
      prefetch_span<kVectorBytes * LumaStep * size, prefetch_nearest>(
          samples, Rows == 1 ? tuning::kPrefetchFar : 2 * row.lines.source_step);
      const auto grey = [&](int odd) PYACL_INLINED {
        const auto y =
            Words(load_filled<Sample, 2 * LumaStep>(samples + odd * LumaStep * size, spare_bits) >> 1);
        return add_rounded(bias, max(y, least), luma);
      };
      const Words even = grey(0), odd = grey(1);
      PYACL_UNROLL
      for (int plane = 0; plane < 3; ++plane)
        levels[line][plane] = fixed::pack_levels<kBits>(even + colours[0][plane], odd + colours[1][plane]);
    }
    PYACL_UNROLL
    for (int line = 0; line < Rows; ++line) {
      const int64_t down = line * row.lines.target_step;
      if (row.makes_pixels) {
        prefetch_span<3 * kVectorBytes, prefetch_nearest>(row.planes[0] + down + 3 * x,
                                                          tuning::kPrefetchNear);
        store_triples<evens_between_odds>(row.planes[0] + down + 3 * x, levels[line]);
        continue;
      }
      PYACL_UNROLL
      for (int plane = 0; plane < 3; ++plane)
        store(row.planes[plane] + down + x,
              shuffle<evens_between_odds>(levels[line][plane], levels[line][plane]));
    }
  }
  return covered;
}

template <class Sample, int LumaStep, int ChromaStep, bool SharesChroma>
int64_t convert_yuv(const YuvRow& row, const YuvRule& rule) {
  return (row.lines.count == 1 ? convert_rows<Sample, LumaStep, ChromaStep, SharesChroma, 1>
                               : convert_rows<Sample, LumaStep, ChromaStep, SharesChroma, 2>)(row, rule);
}

template <class Sample>
YuvLoop loop_for(int64_t luma_step, int64_t chroma_step, bool shares) {
  if (luma_step == 1 && chroma_step == 1)
    return shares ? convert_yuv<Sample, 1, 1, true> : convert_yuv<Sample, 1, 1, false>;
  if (luma_step == 1 && chroma_step == 2)
    return shares ? convert_yuv<Sample, 1, 2, true> : convert_yuv<Sample, 1, 2, false>;
  if constexpr (sizeof(Sample) == 1) {
    if (luma_step == 2 && chroma_step == 4 && shares) return convert_yuv<Sample, 2, 4, true>;
  }
  return nullptr;
}

}  // namespace

YuvLoop yuv_loop(const Chroma& chroma, int64_t luma_step, int64_t chroma_step) {
  return (chroma.bits > 8 ? loop_for<uint16_t> : loop_for<uint8_t>)(luma_step, chroma_step,
                                                                    chroma.column_shift);
}

}  // namespace pyacl::cpu::PYACL_TARGET
