// Sums and means that end in any dtype, or leave missing taps out. A reader makes totals, as a policy of
// sweeps.h does. Those become results a stretch at a time, so that readers and results need no loops
// together:
//
//   elements --read--> totals --finish--> float32 or float64 --cast--> results
#pragma once

#include "cpu/vector/pool/make_reduction.h"
#include "cpu/vector/pool/reductions.h"

namespace pyacl::cpu::PYACL_TARGET {

// Runs `loop`, which writes totals and reads `source_size` bytes for each, and turns those into results.
void sweep_converting(const Sweep& sweep, const Constants& constants, Reduction::Loop loop, int source_size);

// Fills in the rest of a reduction's finishing, and its divisors. `is_exact_in_float` says that its totals
// are whole numbers whose quotients float32 rounds as well as float64.
void set_finishing(Reduction& reduction, const PoolPlan& plan, bool is_exact_in_float);

// A Reduction's `tiles`, or null.
Reduction::Loop present_tiles_loop(const PoolPlan& plan);

template <class Reader, int Width>
void sweep_to_results(const Sweep& sweep, const Constants& constants) {
  sweep_converting(sweep, constants, sweep_taps<Reader, Totals<typename Reader::Join>, Width>,
                   Width * sizeof(typename Reader::Item));
}

// With `LanesPerElement` 2, a Reader's Item is half an element.
template <class Reader, int LanesPerElement = 1>
Reduction converting_reduction(const Constants& constants) {
  using Plain = Totals<typename Reader::Join>;
  Reduction reduction = reading_reduction<Reader>(constants);
  reduction.lanes_per_element = LanesPerElement;
  reduction.finish = sweep_to_results<Plain, 1>;
  if constexpr (LanesPerElement == 1) {
    reduction.gather_run = sweep_run<Reader>;
    reduction.finish_pairs = sweep_to_results<Plain, 2>;
    reduction.direct = sweep_to_results<Reader, 1>;
    reduction.direct_pairs = sweep_to_results<Reader, 2>;
  }
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
