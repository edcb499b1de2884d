// The loop of a pool::Scan. sweeps.h says what a policy is.
#pragma once

#include "cpu/vector/pool/sweeps.h"

namespace pyacl::cpu::PYACL_TARGET {

// A policy may have a quicker way to join several taps to four adjacent vectors of totals:
// `join_taps(source, first, end, totals)`, which returns whether it did.
template <class Policy, class = void>
constexpr bool kJoinsTaps = false;
template <class Policy>
constexpr bool kJoinsTaps<Policy, decltype(void(&Policy::join_taps))> = true;

template <class Policy>
void sweep_scan(const Sweep& given_sweep, const pool::Scan& given_scan, const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using In = typename Policy::Item;
  using V = Vec<Total>;
  using Index = SignedOfSize<sizeof(Total)>;
  constexpr int lanes = kLanes<Total>;
  constexpr bool reads_input = !std::is_same_v<Policy, Totals<Join>>;
  // Kahan's sum, a sweep at a time: `base` is that of the earlier sweeps, and this one starts from what it
  // lost.
  constexpr bool compensates = std::is_floating_point_v<Total> && !Join::kIsIdempotent;
  const Policy policy(constants);
  const Sweep sweep = given_sweep;
  const pool::Scan scan = given_scan;
  const V neutral = splat(Join::kNeutral);
  V* state = reinterpret_cast<V*>(scan.state);

  // For `width` adjacent vectors. A single one may overlap the one before, in the lanes that are not new.
  const auto body = [&](auto width, const std::byte* source, std::byte* target, V is_new) PYACL_INLINED {
    constexpr int n = width;
    V totals[n], base[n];
    PYACL_UNROLL
    for (int j = 0; j < n; ++j) {
      totals[j] = scan.resumes ? state[j] : neutral;
      base[j] = compensates && scan.resumes ? state[n + j] : neutral;
    }
    if constexpr (reads_input && n > 1) {
      for (int64_t i = 0; i < sweep.fresh_taps; ++i)
        prefetch_span<n * lanes * sizeof(In)>(source, sweep.taps[i] + sweep.ahead);
    }
    const int64_t* tap = sweep.taps;
    for (const pool::Scan::Stop* stop = scan.stops; stop != scan.stops + scan.stop_count; ++stop) {
      const int64_t* const end = sweep.taps + stop->taps;
      if constexpr (kJoinsTaps<Policy> && n == 4) {
        if (end - tap >= 4 && policy.join_taps(source, tap, end, totals)) tap = end;
      }
      for (; tap != end; ++tap) {
        const In* items = reinterpret_cast<const In*>(source + *tap);
        PYACL_UNROLL
        for (int j = 0; j < n; ++j) totals[j] = Join::join(totals[j], policy.read(items + j * lanes));
      }
      if (stop->target == pool::Scan::kNowhere) break;
      Total* const results = reinterpret_cast<Total*>(target + stop->target);
      PYACL_UNROLL
      for (int j = 0; j < n; ++j) {
        V result = compensates ? Join::join(base[j], totals[j]) : totals[j];
        if (scan.joins_target) {
          if (n == 1 && !Join::kIsIdempotent) result = mask_select(is_new, result, neutral);
          result = Join::join(result, load(results + j * lanes));
        }
        store(results + j * lanes, result);
      }
    }
    if (scan.suspends) {
      PYACL_UNROLL
      for (int j = 0; j < n; ++j) {
        if constexpr (compensates) {
          const V sum = base[j] + totals[j];
          state[n + j] = sum;
          totals[j] = sum - sum == 0 ? totals[j] - (sum - base[j]) : V{};
        }
        state[j] = totals[j];
      }
    }
    if (scan.resumes || scan.suspends) state += 2 * n;
  };

  const int64_t last = sweep.length - lanes;
  for (int64_t line = 0; line < sweep.lines; ++line) {
    const std::byte* source = sweep.source + line * sweep.source_step;
    std::byte* target = sweep.target + line * sweep.target_step;
    int64_t next = 0;
    for (; next + 3 * lanes <= last; next += 4 * lanes)
      body(std::integral_constant<int, 4>{}, source + next * sizeof(In), target + next * sizeof(Total), V{});
    for (; next < sweep.length; next += lanes) {
      const int64_t x = std::min(next, last);
      body(std::integral_constant<int, 1>{}, source + x * sizeof(In), target + x * sizeof(Total),
           V(iota<Index>() >= Index(next - x)));
    }
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
