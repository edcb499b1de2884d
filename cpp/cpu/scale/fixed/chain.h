// The chain of steps that computes an 8-bit scale. Between two steps lies a ring of a few rows.
#pragma once

#include "cpu/scale/fixed/stages.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

struct Step {
  enum Kind { read, depth, height, picking, transposing, long_transposing, wide_pixels, write } kind;
  size_t pass = 0;
  int element_bytes = 1;  // of its result
  // Whether its result already has the output's size on an axis.
  PerAxis<bool> is_scaled{};
  int64_t batch = 1;                                    // rows that it makes at a time
  int64_t ring_rows = 0, ring_stride = 0, ring_at = 0;  // in scratch. The last step has no ring
};

// The steps and their scratch. It is quick to make, as it has no weights.
struct Chain {
  RowAxis depth, height;
  Columns columns;
  std::vector<SumFormat> formats;  // the general one of each pass
  std::vector<Step> steps;
  int64_t band = 0;  // rows of the output in a unit

  // Whether slices are kept in a ring. Then a Band is the rows of one unit through many slices.
  bool keeps_slices = false;

  // Scratch holds the rings, then what the steps use for a moment, then a list of rows for each step
  // and the input. A Band is cut down until its lists have at most `list_room` entries together.
  int64_t stage_scratch_at = 0, lists_at = 0, list_room = 0, scratch_bytes = 0;

  // The entries of those lists, given how many planes and rows there are before and after their passes.
  struct Counts {
    int64_t planes, rows;
  };
  int64_t list_entries(Counts sources, Counts outputs) const;

  // Empty if the plan has no general formats, or needs more scratch than a thread may have.
  static std::optional<Chain> for_plan(const ScalePlan& plan, bool may_pick);
};

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
