// Units that are boxes of the output, all of one size but at its ends.
#pragma once

#include "cpu/pool/geometries.h"

namespace pyacl::cpu::pool {

class BoxGrid {
 public:
  // `box` has the sizes of one.
  BoxGrid(const Tensor& output, const Tensor& box) : output_(output), box_(box) {
    counts_.outer = ceil_div(output.outer, box.outer);
    for (const int axis : {kDepth, kHeight, kWidth})
      counts_.size[axis] = ceil_div(output.size[axis], box.size[axis]);
    counts_.inner = ceil_div(output.inner, box.inner);
  }

  int64_t units() const { return counts_.elements(); }
  const Tensor& sizes() const { return box_; }

  Box at(int64_t unit) const {
    const RowCursor row(counts_, unit / counts_.row_length());
    const PerAxis<int64_t> place{row.depth, row.height, unit / counts_.inner % counts_.size[kWidth]};
    Box box{nth_chunk(row.outer, box_.outer, output_.outer),
            {},
            nth_chunk(unit % counts_.inner, box_.inner, output_.inner)};
    for (const int axis : {kDepth, kHeight, kWidth})
      box.ranges[axis] = nth_chunk(place[axis], box_.size[axis], output_.size[axis]);
    return box;
  }

 private:
  Tensor output_, box_, counts_;
};

// The size that cuts `count` into the fewest pieces of at most `most`, about evenly.
inline int64_t even_share(int64_t count, int64_t most) {
  return ceil_div(count, ceil_div(count, std::max<int64_t>(most, 1)));
}

// The most positions that so many neighbouring windows span.
inline int64_t positions_under(const WindowAxis& axis, int64_t outputs) {
  if (axis.is_adaptive()) return ceil_div(outputs * axis.bins.size, axis.bins.count) + 1;
  return (outputs - 1) * axis.stride + axis.span();
}

// Whether its windows are mostly padding or gaps, so that building what they span would dwarf the data.
inline bool is_mostly_empty(const PoolPlan& plan) {
  double spanned = 1, elements = 1;
  for (const WindowAxis& axis : plan.axes) {
    spanned *= double(positions_under(axis, axis.outputs));
    elements *= double(std::max(axis.size, axis.outputs));
  }
  return spanned > 64 * elements + 4096;
}

}  // namespace pyacl::cpu::pool
