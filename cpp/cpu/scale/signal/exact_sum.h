// Outputs of a signal from rows of its table, without vectors: at its seams, and wherever a quick sum is in
// doubt.
#pragma once

#include "cpu/scale/signal/lines.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

class ExactRows {
 public:
  explicit ExactRows(const ScalePlan& plan) : plan_(plan) {}

  // Makes those outputs' rows, unless they are the ones that it has.
  void tabulate(Range outputs);

  // Writes one of them, for the channel whose first element `source` points at.
  void write(int64_t output, Line source, std::byte* target) const;

  Range outputs() const { return outputs_; }
  int64_t table_bytes() const { return int64_t(taps.weights.size() + 2 * taps.first.size()) * 12; }

  AxisTaps taps;
  ScalePass pass;  // for bytes

 private:
  const ScalePlan& plan_;
  Range outputs_;
  std::vector<double> room_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::signal
