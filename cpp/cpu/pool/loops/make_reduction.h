// Compiles the loops of a policy into a Reduction.
#pragma once

#include "cpu/pool/loops/fused_sweeps.h"
#include "cpu/pool/loops/roll_sweeps.h"
#include "cpu/pool/loops/scan_sweep.h"
#include "cpu/pool/loops/slide_sweep.h"
#include "cpu/pool/loops/sweeps.h"

namespace pyacl::cpu::PYACL_TARGET {

// Only policies that are common enough to be worth their build time get the optional loops.
enum class Loops { few, most, all };

template <class Policy>
constexpr Reduction::Loop gather_loop() {
  if constexpr (kJoinsTaps<Policy>) return sweep_joining<Policy>;
  return sweep_taps<Policy, Totals<typename Policy::Join>, 1>;
}

// All but the ways to results, and gather_run.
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
  reduction.gather = gather_loop<Policy>();
  reduction.fold = sweep_taps<Totals<Join>, Totals<Join>, 1>;
  reduction.fold_pairs = sweep_taps<Totals<Join>, Totals<Join>, 2>;
  reduction.scan_input = sweep_scan<Policy>;
  reduction.scan_totals = sweep_scan<Totals<Join>>;
  if constexpr (sizeof(Total) >= 4) reduction.slide = sweep_slide<Join>;
  if constexpr (!Join::kIsIdempotent && std::is_integral_v<Total> && sizeof(Total) >= 4)
    add_rolls<Policy>(reduction);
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
  reduction.finish = sweep_taps<Totals<Join>, Policy, 1>;
  reduction.gather_run = sweep_run<Policy>;
  if constexpr (loops == Loops::all) {
    reduction.fused = {fused_loops<Policy, 2, 2>(), fused_loops<Policy, 2, 1>(), fused_loops<Policy, 3, 2>(),
                       fused_loops<Policy, 3, 1>(), fused_loops<Policy, 5, 1>()};
  }
  if constexpr (loops != Loops::few) {
    reduction.direct = sweep_taps<Policy, Policy, 1>;
    reduction.direct_pairs = sweep_taps<Policy, Policy, 2>;
    reduction.finish_pairs = sweep_taps<Totals<Join>, Policy, 2>;
  }
  // Means of integers have direct loops of their own.
  if constexpr (loops == Loops::all && (Join::kIsIdempotent || std::is_floating_point_v<Total>))
    reduction.direct = sweep_direct<Policy, Policy, 1>,
    reduction.direct_pairs = sweep_direct<Policy, Policy, 2>;
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
