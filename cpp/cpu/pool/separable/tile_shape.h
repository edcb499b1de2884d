// How separable pooling cuts a plan into tiles, and windows that no tile can hold into chunks.
#pragma once

#include "cpu/pool/ranges.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

struct AxisCut {
  Range taps;       // of a window; the others never count
  int64_t outputs;  // of a tile
  int64_t chunk;    // the taps that a tile takes at a time

  int64_t chunks() const { return ceil_div(taps.size(), chunk); }
  Range chunk_taps(int64_t index) const {
    return {taps.begin + index * chunk, std::min(taps.begin + (index + 1) * chunk, taps.end)};
  }

  // No tile has more positions.
  int64_t positions(const WindowAxis& axis) const;
};

// Under "exclude", less those that lie outside the input in every window.
Range counting_taps(const WindowAxis& axis);

struct TileShape {
  // The cheapest by a rough model whose totals take about `budget` bytes at most.
  TileShape(const PoolPlan& plan, const Reduction& reduction, int64_t budget);

  // Whether the depth has a pass of its own. Otherwise a tile has one slice, and the pass down the height
  // takes the depth's taps too.
  bool pools_depth;
  int64_t planes = 1;
  PerAxis<AxisCut> axes;
  int64_t channels;  // in lanes

  // Groups of chunks that threads take apart, where tiles are too few for them.
  int64_t shares = 1;

  double nanoseconds;  // of the whole plan

  int64_t chunks() const { return axes[0].chunks() * axes[1].chunks() * axes[2].chunks(); }
};

// Uneven bins take a loop each along a row, so they go through this many times the usual rows at once.
inline int64_t row_batching(const PoolPlan& plan) { return plan.axes[kWidth].is_adaptive() ? 16 : 1; }

}  // namespace pyacl::cpu::pool
