// Means of 2x2, 3x3 and 4x4 blocks of bytes with up to four channels.
#pragma once

#include "cpu/pool/loops/tap_loops.h"
#include "cpu/simd/pixels.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

// The PixelSums that a step makes: enough to hide the loop.
template <int Side, int Channels>
constexpr int kBlockRuns = Side * Channels * PixelSums<Channels>::kPixels <= 16 ? 4 : 2;

template <class T, int Side, int Channels, bool TiesGoUp>
void blocks_loop(const LoopArgs& given, const Constants& constants) {
  using Sums = PixelSums<Channels>;
  constexpr int kBits = Side == 3 ? 1 : Side, kRuns = kBlockRuns<Side, Channels>,
                kLoads = kRuns * (Side == 2 ? 1 : 2);
  constexpr int kRunBytes = Sums::kPixels * Channels, kBytes = kRuns * kRunBytes;
  const LoopArgs args = given;
  assert(args.tap_count == Side && args.length >= kBytes);
  // A sum with these bits is a tie that rounds down.
  const auto tie_bits = splat(uint16_t(constants.tie_mask << kBits | ((1 << kBits) - 1)));
  const auto staying_tie = splat(uint16_t(constants.tie_stays << kBits | 1 << (kBits - 1)));
  int64_t taps[Side];
  std::copy_n(args.taps, Side, taps);

  const auto average = [&](const std::byte* source, std::byte* target) PYACL_INLINED {
    Sums sums[kLoads]{};
    PYACL_UNROLL
    for (int row = 0; row < Side; ++row) {
      const std::byte* const pixels = in_register(source + taps[row]);
      prefetch_span<Side * kBytes, prefetch_nearest>(pixels, tuning::kPrefetchNear);
      PYACL_UNROLL
      for (int i = 0; i < kLoads; ++i) {
        const std::byte* const run = pixels + i * Side * kBytes / kLoads;
        if constexpr (Side == 3)
          add_pixel_triples(sums[i], run, std::is_signed_v<T> << 7, row == 0, i + 1 == kLoads);
        if constexpr (Side != 3) add_pixel_pairs<T>(sums[i], run, row == 0, i + 1 == kLoads);
      }
    }
    PYACL_UNROLL
    for (int i = 0; Side != 3 && std::is_signed_v<T> && i < kLoads * Sums::kParts; ++i)
      sums[i / Sums::kParts].parts[i % Sums::kParts] += 128 * 2 * Side;
    const auto nudged = [&](int run) PYACL_INLINED {
      Sums total =
          Side == 2 ? sums[run] : join_pixel_pairs(sums[2 * run % kLoads], sums[(2 * run + 1) % kLoads]);
      PYACL_UNROLL
      for (auto& part : total.parts) {
        if (Side == 3) part = multiply_high(part, splat<uint16_t>(2 * 65536 / 9 + 1));  // halves of a level
        if (!TiesGoUp) part += Vec<uint16_t>((part & tie_bits) == staying_tie);
      }
      return total;
    };
    PYACL_UNROLL
    for (int run = 0; run < kRuns; run += 2)
      store_pixels<T, kBits>(target + run * kRunBytes, nudged(run), nudged(run + 1));
  };
  const int64_t last = args.length - kBytes;
  for (int64_t line = 0; line < args.lines; ++line) {
    const std::byte* const source = args.source + line * args.source_step;
    std::byte* const target = args.target + line * args.target_step;
    // The second round, if any, ends with the row.
    for (int64_t x = 0;; x = last) {
      do average(source + Side * x, target + x);
      while ((x += kBytes) <= last);
      if (x == args.length) break;
    }
  }
}

template <class T, int Side, int Channels = 4>
Reduction::Loop blocks_loop(const PoolPlan& plan) {
  if constexpr (Channels > 1) {
    if (plan.input.inner < Channels) return blocks_loop<T, Side, Channels - 1>(plan);
  }
  if (plan.input.inner > Channels ||
      plan.output.size[kWidth] < kBlockRuns<Side, Channels> * PixelSums<Channels>::kPixels)
    return nullptr;
  const bool ties_go_up =
      plan.rounding == Rounding::half_up || (plan.rounding == Rounding::half_away && std::is_unsigned_v<T>);
  // Nine taps have no ties.
  return ties_go_up ? blocks_loop<T, Side, Channels, true> : blocks_loop<T, Side, Channels, Side == 3>;
}

// Reduction::blocks for the plan.
template <class T>
Reduction::Loop byte_blocks_loop(const PoolPlan& plan) {
  const auto& [depth, height, width] = plan.axes;
  if (height.kernel != width.kernel || depth.kernel != 1 || height.interior().size() != height.outputs ||
      depth.interior().size() != depth.outputs)
    return nullptr;
  return width.kernel == 2   ? blocks_loop<T, 2>(plan)
         : width.kernel == 3 ? blocks_loop<T, 3>(plan)
         : width.kernel == 4 ? blocks_loop<T, 4>(plan)
                             : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
