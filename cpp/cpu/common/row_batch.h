// Lists of rows, so that a kernel can take several at a time however they lie in memory.
#pragma once

#include <algorithm>

#include "core/tensor.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

struct RowBatch {
  static constexpr int kCapacity = 64;

  const std::byte* sources[kCapacity];
  std::byte* targets[kCapacity];
  int count = 0;

  // Repeats the last row up to a multiple of `group`, a power of two. Computing it again does no harm.
  PYACL_INLINE void pad(int group) {
    for (; count & (group - 1); ++count) {
      sources[count] = sources[count - 1];
      targets[count] = targets[count - 1];
    }
  }
};

// Calls `body(batch)` for the rows of `shape` that `rows` counts, with each batch padded to `group` rows.
// `slice(outer, depth)` gives a function from a row of that slice to its source.
template <class Slice, class Body>
PYACL_INLINE void for_row_batches(const Tensor& shape, Range rows, const View& target, int group, Slice slice,
                                  Body body) {
  RowBatch batch;
  RowCursor cursor = rows.begin ? RowCursor(shape, rows.begin) : RowCursor({}, 0);
  for (int64_t left = rows.size(); left > 0;) {
    const int64_t count =
        std::min({left, shape.size[kHeight] - cursor.height, int64_t{RowBatch::kCapacity} - batch.count});
    const auto source_of = slice(cursor.outer, cursor.depth);
    std::byte* const first = cursor.in<std::byte>(target);
    const int64_t stride = target.row_stride, held = batch.count;
    for (int64_t i = 0; i < count; ++i) {
      batch.sources[held + i] = source_of(cursor.height + i);
      batch.targets[held + i] = first + i * stride;
    }
    batch.count += int(count);
    left -= count;
    cursor.height += count - 1;
    cursor.advance(shape);
    if (batch.count < RowBatch::kCapacity && left > 0) continue;
    batch.pad(group);
    body(batch);
    batch.count = 0;
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
