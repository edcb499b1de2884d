// Cutting an output into blocks, and running a loop over one.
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

inline LoopArgs with_lines(LoopArgs args, Lines lines) {
  args.lines = lines.count;
  args.source_step = lines.source_step;
  args.target_step = lines.target_step;
  return args;
}

// Calls `body` with `args` moved to each of `lines`.
template <class Body>
void for_each_line(LoopArgs args, Lines lines, const Body& body) {
  for (int64_t line = 0;; args.source += lines.source_step, args.target += lines.target_step) {
    body(args);
    if (++line == lines.count) return;
  }
}

// Runs `loop` on rows of several planes, in as few calls as their strides allow.
template <class Loop>
void block_loop(const LoopArgs& args, Lines rows, Lines planes, const Loop& loop) {
  if (planes.source_step == rows.count * rows.source_step &&
      planes.target_step == rows.count * rows.target_step) {
    rows.count *= std::exchange(planes.count, 1);
  }
  if (planes.count > rows.count) std::swap(rows, planes);
  for_each_line(with_lines(args, rows), planes, loop);
}

}  // namespace pyacl::cpu::pool
