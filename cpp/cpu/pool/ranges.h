// Cutting an output into blocks, and covering a block with sweeps.
#pragma once

#include <utility>

#include "cpu/pool/reduction.h"

namespace pyacl::cpu::pool {

// Calls `body(Range)` on the outputs in `range`: the interior ones together, each other one alone.
template <class Body>
void for_each_alike(Range range, Range interior, const Body& body) {
  for (int64_t begin = range.begin, end; begin < range.end; begin = end) {
    end = begin >= interior.begin && begin < interior.end ? std::min(range.end, interior.end) : begin + 1;
    body(Range{begin, end});
  }
}

inline Sweep with_lines(Sweep sweep, Lines lines) {
  sweep.lines = lines.count, sweep.source_step = lines.source_step, sweep.target_step = lines.target_step;
  return sweep;
}

// Calls `body` with the sweep moved to each of `lines`.
template <class Body>
void for_each_line(Sweep sweep, Lines lines, const Body& body) {
  for (int64_t line = 0;; sweep.source += lines.source_step, sweep.target += lines.target_step) {
    body(sweep);
    if (++line == lines.count) return;
  }
}

// Runs `loop` on rows of several planes, in as few sweeps as their strides allow.
template <class Loop>
void sweep_block(const Sweep& sweep, Lines rows, Lines planes, const Loop& loop) {
  if (planes.source_step == rows.count * rows.source_step &&
      planes.target_step == rows.count * rows.target_step) {
    rows.count *= std::exchange(planes.count, 1);
  }
  if (planes.count > rows.count) std::swap(rows, planes);
  for_each_line(with_lines(sweep, rows), planes, loop);
}

}  // namespace pyacl::cpu::pool
