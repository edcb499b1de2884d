// The pass down the height, cut into the blocks of rows that cl/scale_tile.cl describes.
#pragma once

#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {

struct RowBlocks {
  // With the offsets that need the fewest taps. Both are multiples of `row_step`, which is 1 or 2.
  RowBlocks(const AxisTaps& height, int64_t rows, int64_t row_step);

  // The source rows that a block reads.
  int64_t span() const { return *std::max_element(offsets.begin(), offsets.end()) + taps; }

  // The kernel's table, padded to `count` blocks.
  std::vector<int32_t> records(const ScalePasses& passes, int64_t count) const;

  // A block's first source row, which may be negative. Padding repeats the last.
  int64_t top(int64_t block) const { return tops[std::min<int64_t>(block, tops.size() - 1)]; }

  std::vector<int64_t> offsets;  // per row of a block
  std::vector<int64_t> tops;     // per block
  int64_t taps, step;
};

}  // namespace pyacl::gpu
