// Sums and means that end in any dtype, or leave missing taps out. A reader makes totals, as a policy of
// tap_loops.h does. Those become results a span at a time, so that readers and results need no loops
// together:
//
//   elements --read--> totals --finish--> float32 or float64 --cast--> results
#pragma once

#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/reductions.h"

namespace pyacl::cpu::PYACL_TARGET {

// The square of a float64 that is not 0 counts as at least this, so that one that underflows is not lost. A
// sum that is small enough to show it raises the flag of an overflow.
constexpr double kLeastSquare = 0x1p-1000;

// Runs `loop`, which writes totals and reads `source_size` bytes for each, and turns those into results.
void converting_loop(const LoopArgs& args, const Constants& constants, Reduction::Loop loop, int source_size);

// Fills in the rest of a reduction's finishing, and its divisors. `is_exact_in_float` says that its totals
// are whole numbers whose quotients float32 rounds as well as float64.
void set_finishing(Reduction& reduction, const PoolPlan& plan, bool is_exact_in_float);

// Gives a finished reduction the quicker loops that the commonest uses of nodata have.
void add_nodata_loops(Reduction& reduction, const PoolPlan& plan);

template <Reduction::Loop Loop, int SourceSize>
void loop_to_results(const LoopArgs& args, const Constants& constants) {
  converting_loop(args, constants, Loop, SourceSize);
}

// With `LanesPerElement` 2, a Reader's Item is half an element.
template <class Reader, int LanesPerElement = 1>
Reduction converting_reduction(const Constants& constants) {
  using Plain = Totals<typename Reader::Join>;
  Reduction reduction = reading_reduction<Reader>(constants);
  reduction.lanes_per_element = LanesPerElement;
  constexpr int size = sizeof(typename Reader::Item), total_size = sizeof(typename Plain::Item);
  reduction.finish = loop_to_results<taps_loop<Plain, Plain, 1>, total_size>;
  if constexpr (LanesPerElement == 1) {
    reduction.reduce_run = run_loop<Reader>;
    reduction.finish_pairs = loop_to_results<taps_loop<Plain, Plain, 2>, 2 * total_size>;
    reduction.direct = loop_to_results<input_loop<Reader>(), size>;
    reduction.direct_pairs = loop_to_results<taps_loop<Reader, Plain, 2>, 2 * size>;
  }
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
