// Compiles the loops of a policy into a Reduction.
#pragma once

#include "cpu/pool/loops/block_scan.h"
#include "cpu/pool/loops/fused_loops.h"
#include "cpu/pool/loops/prefix_scan.h"
#include "cpu/pool/loops/running_sums.h"
#include "cpu/pool/loops/tap_loops.h"
#include "cpu/pool/loops/wide_blocks.h"

namespace pyacl::cpu::PYACL_TARGET {

// Only policies that are common enough to be worth their build time get the optional loops.
enum class Loops { few, most, all };

template <class Policy>
constexpr Reduction::Loop input_loop() {
  if constexpr (kJoinsTaps<Policy>) return joining_loop<Policy>;
  return taps_loop<Policy, Totals<typename Policy::Join>, 1>;
}

// A Reduction with the loops that make totals, but for reduce_run.
template <class Policy>
Reduction reading_reduction(const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  Reduction reduction{};
  reduction.lanes = kLanes<Total>;
  reduction.input_size = sizeof(typename Policy::Item);
  reduction.total_size = sizeof(Total);
  reduction.constants = constants;
  reduction.neutral = Element::of(Join::kNeutral);
  reduction.is_idempotent = Join::kIsIdempotent;
  reduction.repeat = Join::repeat;
  reduction.reduce_input = input_loop<Policy>();
  reduction.reduce_totals = taps_loop<Totals<Join>, Totals<Join>, 1>;
  reduction.reduce_total_pairs = taps_loop<Totals<Join>, Totals<Join>, 2>;
  reduction.scan_input = prefix_scan_loop<Policy>;
  reduction.scan_totals = prefix_scan_loop<Totals<Join>>;
  if constexpr (sizeof(Total) >= 4) reduction.block_scan = block_scan_loop<Join>;
  if constexpr (!Join::kIsIdempotent && std::is_integral_v<Total> && sizeof(Total) >= 4)
    add_running_sums<Policy>(reduction);
  reduction.decimate = decimate;
  return reduction;
}

template <class Policy, Loops loops>
Reduction make_reduction(const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  Reduction reduction = reading_reduction<Policy>(constants);
  reduction.output_size = reduction.input_size;
  if constexpr (!Join::kIsIdempotent) reduction.divisor = Policy::divisor;
  reduction.divisors_multiply = sizeof(Total) > 2;
  reduction.finish = taps_loop<Totals<Join>, Policy, 1>;
  reduction.reduce_run = run_loop<Policy>;
  if constexpr (loops == Loops::all) {
    reduction.fused = {fused_loops<Policy, 2, 2>(), fused_loops<Policy, 2, 1>(), fused_loops<Policy, 3, 2>(),
                       fused_loops<Policy, 3, 1>(), fused_loops<Policy, 5, 1>()};
  }
  if constexpr (loops != Loops::few) {
    reduction.direct = taps_loop<Policy, Policy, 1>;
    reduction.direct_pairs = taps_loop<Policy, Policy, 2>;
    reduction.finish_pairs = taps_loop<Totals<Join>, Policy, 2>;
  }
  // Means of integers have direct loops of their own.
  if constexpr (loops == Loops::all && (Join::kIsIdempotent || std::is_floating_point_v<Total>)) {
    reduction.direct = direct_loop<Policy, Policy, 1>;
    reduction.direct_pairs = direct_loop<Policy, Policy, 2>;
  }
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
