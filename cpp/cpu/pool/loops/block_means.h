// avg of 2x2 and 4x4 blocks of bytes with up to four channels, on NEON.
#pragma once

#ifdef PYACL_TARGET_NEON

#include "cpu/pool/reductions/division.h"
#include "cpu/pool/loops/sweeps.h"

namespace pyacl::cpu::PYACL_TARGET {

// `sum` and the pairs of `bytes`.
template <class T>
PYACL_INLINE Vec<uint16_t> add_pairs(Vec<uint16_t> sum, Vec<uint8_t> bytes) {
  return std::is_signed_v<T> ? Vec<uint16_t>(vpadalq_s8(int16x8_t(sum), int8x16_t(bytes)))
                             : Vec<uint16_t>(vpadalq_u8(sum, bytes));
}

template <class T, int Side, int Channels>
void sweep_blocks(const Sweep& given, const Constants& constants) {
  constexpr int kBits = Side, kLoads = Side / 2, kLoaded = 16 * Channels;  // loads of a row for eight blocks
  constexpr int kHalves = Side * Channels == 2 ? 4 : 2, kBytes = kHalves * 8 * Channels;
  static_assert(Side * Side == 1 << kBits && 8 * kHalves <= pool::kLeastBlocks);
  const Sweep sweep = given;
  Constants shifting = constants;
  shifting.divisor_bits = kBits;
  const ShiftDivision<uint16_t> division(shifting);
  // With four columns, two sums that start from this join.
  const int offsets = (std::is_signed_v<T> ? 128 : 0) * Side * Side + division.bias;
  const Vec<uint16_t> first =
      Side == 2 ? splat(uint16_t(offsets)) : Vec<uint16_t>{0, 1, 0, 1, 0, 1, 0, 1} * uint16_t(offsets);
  int64_t taps[Side];
  std::copy_n(sweep.taps, Side, taps);

  const auto average = [&](const std::byte* source, std::byte* target) PYACL_INLINED {
    Vec<uint16_t> sums[kHalves][kLoads][Channels];
    PYACL_UNROLL
    for (int row = 0; row < Side; ++row) {
      const std::byte* const pixels = in_register(source + taps[row]);
      prefetch_span<Side * kBytes>(pixels, 1024);
      PYACL_UNROLL
      for (int i = 0; i < kHalves * kLoads; ++i) {
        const auto channels = load_channels<Channels>(pixels + i * kLoaded);
        PYACL_UNROLL
        for (int c = 0; c < Channels; ++c) {
          Vec<uint16_t>& sum = sums[i / kLoads][i % kLoads][c];
          sum = add_pairs<T>(row == 0 ? first : sum, channels.val[c]);
        }
      }
    }
    PYACL_UNROLL
    for (int half = 0; half < kHalves; half += 2) {
      Vec<uint8_t> means[Channels];
      PYACL_UNROLL
      for (int c = 0; c < Channels; ++c) {
        const auto nudged = [&](int i) PYACL_INLINED {
          return division.nudged(Side == 2 ? sums[i][0][c]
                                           : pairwise_add(sums[i][0][c], sums[i][kLoads - 1][c]));
        };
        means[c] = vshrn_high_n_u16(vshrn_n_u16(nudged(half), kBits), nudged(half + 1), kBits);
        if (std::is_signed_v<T>) means[c] ^= 0x80;
      }
      store_channels(target + half * 8 * Channels, means);
    }
  };
  const int64_t last = sweep.length - kBytes;
  for (int64_t line = 0; line < sweep.lines; ++line) {
    const std::byte* const source = sweep.source + line * sweep.source_step;
    std::byte* const target = sweep.target + line * sweep.target_step;
    // The second round, if any, ends with the row.
    for (int64_t x = 0;; x = last) {
      do average(source + Side * x, target + x);
      while ((x += kBytes) <= last);
      if (x == sweep.length) break;
    }
  }
}

template <class T, int Side>
void list_block_loops(Reduction::Loop (&loops)[4]) {
  loops[0] = sweep_blocks<T, Side, 1>, loops[1] = sweep_blocks<T, Side, 2>;
  loops[2] = sweep_blocks<T, Side, 3>, loops[3] = sweep_blocks<T, Side, 4>;
}

}  // namespace pyacl::cpu::PYACL_TARGET

#endif
