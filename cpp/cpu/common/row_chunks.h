// Units for kernels that work row by row.
#pragma once

#include <algorithm>

#include "core/tensor.h"

namespace pyacl::cpu {

// Cuts each row into chunks, so that one long row is shared among threads too. A row has `length`
// steps, in whatever the kernel counts: elements or pixels.
class RowChunks {
 public:
  RowChunks(const Tensor& tensor, int64_t length, int64_t longest_chunk)
      : tensor_(tensor),
        length_(length),
        chunk_(std::clamp<int64_t>(longest_chunk, 1, length)),
        per_row_(ceil_div(length, chunk_)) {}

  int64_t units() const { return tensor_.rows() * per_row_; }
  double mean_length() const { return double(length_) / double(per_row_); }

  // Calls `body(RowCursor, Range)` once for each row that `units` touches.
  template <class Body>
  void for_each(Range units, const Body& body) const {
    RowCursor row(tensor_, units.begin / per_row_);
    for (int64_t first = units.begin % per_row_, left = units.size(); left > 0; first = 0) {
      const int64_t count = std::min(left, per_row_ - first);
      body(row, Range{first * chunk_, std::min(length_, (first + count) * chunk_)});
      left -= count;
      row.advance(tensor_);
    }
  }

 private:
  Tensor tensor_;
  int64_t length_, chunk_, per_row_;
};

}  // namespace pyacl::cpu
