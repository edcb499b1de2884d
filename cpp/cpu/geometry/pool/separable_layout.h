// How separable pooling cuts a plan into blocks, and what scratch memory a block takes.
#pragma once

#include "cpu/geometry/pool/row_pass.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

// More input rows than this at once defeat the processor's prefetcher.
constexpr int64_t kRowsAtOnce = 9;
constexpr int kDivisorTables = 8;

// A block is some planes by some output rows by a tile of columns. Its totals fit the nearest cache.
struct SeparableLayout {
  SeparableLayout(const PoolPlan& plan, const Reduction& reduction);

  RowPass row_pass;
  bool slides;  // whether tall windows share their rows through Reduction::slide
  int64_t planes, rows, columns;

  // Each row of totals has `lead` bytes for its left margin before its first input pixel.
  int64_t lead, pitch, buffer_bytes, divisor_bytes;

  // Offsets into the scratch memory.
  int64_t totals, carried, divisors, short_outputs, short_inputs, row_taps, column_taps, scratch_bytes;
};

// The pixels left and right of the input that an axis's windows cover, overhang included.
inline Margins reach(const WindowAxis& axis) {
  if (axis.is_adaptive()) return {};
  const int64_t end = (axis.outputs - 1) * axis.stride - axis.before + axis.span();
  return {std::max<int64_t>(axis.before, 0), std::max<int64_t>(end - axis.size, 0)};
}

}  // namespace pyacl::cpu::pool
