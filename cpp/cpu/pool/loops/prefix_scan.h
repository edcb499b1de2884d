// The loop of a pool::PrefixScan. tap_loops.h says what a policy is.
#pragma once

#include "cpu/pool/loops/tap_loops.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class Policy>
void prefix_scan_loop(const LoopArgs& given_args, const pool::PrefixScan& given_scan,
                      const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using In = typename Policy::Item;
  using V = Vec<Total>;
  using Index = SignedOfSize<sizeof(Total)>;
  constexpr int lanes = kLanes<Total>;
  // Sums of reals go a loop at a time: `base` is that of the earlier loops. In a plain sum, this one starts
  // from what `base` lost (Kahan).
  constexpr bool has_base = std::is_floating_point_v<Total> && !Join::kIsIdempotent;
  [[maybe_unused]] constexpr bool compensates = std::is_same_v<Join, Sum<Total>>;
  const Policy policy(constants);
  const LoopArgs args = given_args;
  const pool::PrefixScan scan = given_scan;
  assert(args.length >= lanes && (scan.state || !(scan.resumes || scan.suspends)));
  const V neutral = splat(Join::kNeutral);
  V* state = reinterpret_cast<V*>(scan.state);

  // For adjacent vectors, or for one of each of several lines, which may overlap the one before it in the
  // lanes that are not new.
  const auto body = [&](auto count, auto adjacent, const std::byte* source, std::byte* target,
                        V is_new) PYACL_INLINED {
    constexpr int n = count;
    const int64_t source_step = adjacent ? lanes * sizeof(In) : args.source_step;
    const int64_t target_step = adjacent ? sizeof(V) : args.target_step;
    // There are more taps than the processor follows by itself. NEON's cores have no instructions to spare.
    const auto prefetch_tap = [&](const std::byte* tap) PYACL_INLINED {
      if (!kIsNeon) prefetch_span<n * lanes * sizeof(In), prefetch_nearest>(tap, tuning::kPrefetchNearest);
    };
    V totals[n], base[n];
    PYACL_UNROLL
    for (int j = 0; j < n; ++j) {
      totals[j] = scan.resumes ? state[j] : neutral;
      base[j] = has_base && scan.resumes ? state[n + j] : neutral;
    }
    const int64_t* tap = args.taps;
    for (const pool::PrefixScan::Stop* stop = scan.stops; stop != scan.stops + scan.stop_count; ++stop) {
      const int64_t* const end = args.taps + stop->taps;
      if constexpr (kJoinsTaps<Policy>) {
        if (adjacent && end - tap >= 4 && policy.join_taps(source, tap, end, totals))
          for (; tap != end; ++tap) prefetch_tap(source + *tap);
      }
      for (; tap != end; ++tap) {
        if (adjacent) prefetch_tap(source + *tap);
        PYACL_UNROLL
        for (int j = 0; j < n; ++j)
          totals[j] = Join::join(totals[j],
                                 policy.read(reinterpret_cast<const In*>(source + *tap + j * source_step)));
      }
      if (stop->target == pool::kNowhere) break;
      std::byte* const results = target + stop->target;
      PYACL_UNROLL
      for (int j = 0; j < n; ++j) {
        V result = has_base ? Join::join(base[j], totals[j]) : totals[j];
        if (scan.joins_target) {
          if (!adjacent && !Join::kIsIdempotent) result = mask_select(is_new, result, neutral);
          result = Join::join(result, load_as<V>(results + j * target_step));
        }
        store(results + j * target_step, result);
      }
    }
    if (scan.suspends) {
      PYACL_UNROLL
      for (int j = 0; j < n; ++j) {
        if constexpr (has_base) {
          const V sum = state[n + j] = Join::join(base[j], totals[j]);
          totals[j] = compensates ? (sum - sum == 0 ? totals[j] - (sum - base[j]) : V{}) : neutral;
        }
        state[j] = totals[j];
      }
    }
    if (scan.resumes || scan.suspends) state += 2 * n;
  };

  constexpr std::integral_constant<int, 4> four;
  constexpr std::integral_constant<int, kTogether<Policy>> together;
  const int64_t whole = args.length & -int64_t{together * lanes};
  for (int64_t first = 0, lines; first < args.lines; first += lines) {
    lines = args.lines - first >= 4 ? 4 : 1;
    const std::byte* source = args.source + first * args.source_step;
    std::byte* target = args.target + first * args.target_step;
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t x = 0; x < whole; x += together * lanes) {
        body(together, std::true_type{}, source + line * args.source_step + x * sizeof(In),
             target + line * args.target_step + x * sizeof(Total), V{});
      }
    }
    for (int64_t next = whole; next < args.length; next += lanes) {
      const int64_t x = std::min(next, args.length - lanes);
      const V is_new = V(iota<Index>() >= Index(next - x));
      if (lines == 4) {
        body(four, std::false_type{}, source + x * sizeof(In), target + x * sizeof(Total), is_new);
      } else {
        body(std::integral_constant<int, 1>{}, std::false_type{}, source + x * sizeof(In),
             target + x * sizeof(Total), is_new);
      }
    }
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
