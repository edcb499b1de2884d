// The scratch memory that a tile of separable pooling takes.
#pragma once

#include "cpu/pool/separable/row_pass.h"
#include "cpu/pool/separable/tile_results.h"
#include "cpu/pool/separable/tile_shape.h"

namespace pyacl::cpu::pool {

//   input --depth--> slices --height--> rows --unfold, RowPass--> results
// The last step takes a group of rows at a time, small enough for the nearest cache.
struct SeparableLayout {
  // Margins take time here, which a window far wider than its input must not.
  static bool fits(const PoolPlan& plan);

  // The one whose tiles are as large as they should be, and within kScratchBudget unless windows are huge.
  static SeparableLayout choose(const PoolPlan& plan, const Reduction& reduction);

  SeparableLayout(const PoolPlan& plan, const Reduction& reduction, int64_t budget);

  TileShape shape;
  RowPass row_pass, last_row_pass;  // for whole chunks, and for the last
  int64_t least_held;               // columns, so that a line is at least a vector
  int64_t group_rows;

  // Whether rows have room for their margins, with `lead` bytes before their first held pixel.
  bool unfolds_in_place;
  int64_t lead, held_pitch, pitch, buffer_bytes;

  ResultsLayout results;
  int64_t partial_bytes;  // of a tile's totals, without gaps

  // Offsets into the scratch memory. Short lines read stale lanes from `rows` up to those of `results`.
  int64_t slices, rows, unfolded, buffers, totals, chunk_state, scan_state, taps, scratch_bytes;
};

}  // namespace pyacl::cpu::pool
