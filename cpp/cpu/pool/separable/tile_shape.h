// How separable pooling cuts a plan into tiles, and windows that no tile can hold into pieces.
#pragma once

#include "cpu/pool/ranges.h"
#include "plan/pool.h"

namespace pyacl::cpu::pool {

struct AxisCut {
  Range taps;       // of a window; the others never count
  int64_t outputs;  // of a tile
  int64_t piece;    // the taps that a tile takes at a time

  int64_t pieces() const { return ceil_div(taps.size(), piece); }
  Range piece_taps(int64_t index) const {
    return {taps.begin + index * piece, std::min(taps.begin + (index + 1) * piece, taps.end)};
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

  // Groups of pieces that threads take apart, where tiles are too few for them.
  int64_t shares = 1;

  double nanoseconds;  // of the whole plan

  int64_t pieces() const { return axes[0].pieces() * axes[1].pieces() * axes[2].pieces(); }
};

}  // namespace pyacl::cpu::pool
