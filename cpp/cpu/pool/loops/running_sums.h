// The loops of a pool::RunningSum.
#pragma once

#include "cpu/pool/loops/tap_loops.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class Policy>
void running_sum_loop(const LoopArgs& given, const pool::RunningSum& given_sum, const Constants& constants) {
  using Total = typename Policy::Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>;
  const Policy policy(constants);
  const LoopArgs args = given;
  const pool::RunningSum running = given_sum;
  assert(args.length >= lanes);
  const V outside = splat(args.seed.as<Total>());
  const int64_t last = args.length - lanes;

  for (int64_t line = 0; line < args.lines; ++line) {
    const auto* const source = reinterpret_cast<const Item*>(args.source + line * args.source_step);
    auto* const target = reinterpret_cast<Total*>(args.target + line * args.target_step);
    const auto previous = [&](int64_t x) PYACL_INLINED {
      return running.previous == pool::kNowhere ? V{} : load(moved_by(target + x, running.previous));
    };
    const auto run = [&](auto& totals, int64_t x) PYACL_INLINED {
      constexpr int n = sizeof totals / sizeof(V);
      const auto take = [&](int64_t tap, bool enters) PYACL_INLINED {
        if (tap == pool::kNowhere) {
          PYACL_UNROLL
          for (V& total : totals) total = enters ? total + outside : total - outside;
          return;
        }
        const Item* const items = in_register(moved_by(source + x, tap));
        if (n > 1 && enters && args.ahead) prefetch_span<n * lanes * sizeof(Item)>(items, args.ahead);
        PYACL_UNROLL
        for (int j = 0; j < n; ++j) {
          const V taken = policy.read(items + j * lanes);
          totals[j] = enters ? totals[j] + taken : totals[j] - taken;
        }
      };
      for (int64_t i = 0; i < args.tap_count; ++i) {
        if (running.leaving) take(running.leaving[i], false);
        take(args.taps[i], true);
        if (!running.leaving && i + 1 < args.tap_count) continue;
        PYACL_UNROLL
        for (int j = 0; j < n; ++j)
          store(moved_by(target + x + j * lanes, i * running.output_step), totals[j]);
      }
    };
    // The last vector overlaps the one before, which may replace the totals that it starts from.
    const V before_last = previous(last);
    int64_t x = 0;
    for (; x + 3 * lanes <= last; x += 4 * lanes) {
      V totals[] = {previous(x), previous(x + lanes), previous(x + 2 * lanes), previous(x + 3 * lanes)};
      run(totals, x);
    }
    for (; x < args.length; x += lanes) {
      V totals[] = {x < last ? previous(x) : before_last};
      run(totals, std::min(x, last));
    }
  }
}

// Reduction::running_along. A pixel fills a vector after `Doublings` doublings.
template <class Total, int Doublings = 1>
void running_along(const LoopArgs& given, int64_t pixel) {
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>, words = sizeof(Total) / 4;
  if constexpr (1 << Doublings < lanes) {
    if (pixel << Doublings < lanes) return running_along<Total, Doublings + 1>(given, pixel);
  }
  const LoopArgs args = given;
  const Vec<int32_t> word = iota<int32_t>();
  const auto from_lane = [&](V v, int64_t lane)
                             PYACL_INLINED { return V(as<int32_t>(v) & (word >= int32_t(lane * words))); };
  // Each pixel with all those before it.
  const auto prefix_sums = [&](V v) PYACL_INLINED {
    PYACL_UNROLL
    for (int i = 0; i < Doublings; ++i)
      v += from_lane(permute(v, word - int32_t(pixel * words << i)), pixel << i);
    return v;
  };
  Vec<int32_t> last_pixel = word;
  for (int i = pixel * words; i < lanes * words; ++i) last_pixel[i] = last_pixel[i - pixel * words];
  last_pixel += int32_t((lanes - pixel) * words);
  const Vec<int32_t> last_pixel_twice = permute(last_pixel, last_pixel);

  const int64_t window = args.tap_count * pixel, whole_pixels = lanes / pixel * pixel;
  for (int64_t line = 0; line < args.lines; ++line) {
    const auto* const source = reinterpret_cast<const Total*>(args.source + line * args.source_step);
    auto* const target = reinterpret_cast<Total*>(args.target + line * args.target_step) + pixel;
    V totals{};
    int64_t end = window;
    for (; end > whole_pixels; end -= whole_pixels) totals += load(source + end - lanes);
    totals += from_lane(load(source + end - lanes), lanes - end);
    totals = prefix_sums(from_lane(totals, lanes - whole_pixels));
    store(target - pixel, permute(totals, last_pixel));
    const auto gains = [&](int64_t x) PYACL_INLINED {
      return prefix_sums(load(source + x + window) - load(source + x));
    };
    // Two vectors wait for the last totals at once, as a permutation is slow to give its result.
    int64_t x = 0;
    for (; !kIsNeon && x + lanes < args.length - pixel; x += 2 * lanes) {
      const V first = gains(x), both = permute(first, last_pixel) + gains(x + lanes);
      store(target + x, permute(totals, last_pixel) + first);
      store(target + x + lanes, totals = permute(totals, last_pixel_twice) + loaded_once(both));
    }
    for (; x < args.length - pixel; x += lanes)
      store(target + x, totals = permute(totals, last_pixel) + gains(x));
  }
}

// For a policy whose sums are exact.
template <class Policy>
void add_running_sums(Reduction& reduction) {
  reduction.running_input = running_sum_loop<Policy>;
  reduction.running_totals = running_sum_loop<Totals<typename Policy::Join>>;
  reduction.running_along = running_along<typename Policy::Join::Total>;
}

}  // namespace pyacl::cpu::PYACL_TARGET
