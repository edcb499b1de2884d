// One output of a signal from exact weights, without vectors: at its ends, and wherever a quick sum is in
// doubt.
#pragma once

#include "cpu/scale/signal/lines.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

// As in AxisTaps.
struct OutputTaps {
  int64_t first, count;
  const double* weights;
  double outside;
};

// Writes the output of the channel whose first element `source` points at.
void write_exact_sum(const ScalePlan& plan, const OutputTaps& taps, Line source, std::byte* target);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
