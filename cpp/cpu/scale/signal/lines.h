// Where a signal lies: as lines of pixels along its long axis, whichever that is.
#pragma once

#include "cpu/simd/simd.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

struct Line {
  std::byte* data;
  int64_t stride;  // from a pixel to the next, in bytes

  std::byte* at(int64_t pixel) const { return data + pixel * stride; }
};

class Lines {
 public:
  explicit Lines(const ScalePlan& plan)
      : axis_(plan.signal_axis()), input_size_(size_of(plan.input.dtype)), others_(plan.output) {
    others_.size[axis_] = 1;
  }

  int64_t count() const { return others_.rows(); }
  int64_t channels() const { return others_.row_length(); }

  // Calls `body(source, target)` for each line.
  template <class Body>
  PYACL_INLINE void for_each(const Buffers& buffers, const Body& body) const {
    RowCursor cursor(others_, 0);
    for (int64_t line = 0; line < count(); ++line, cursor.advance(others_))
      body(Line{cursor.in<std::byte>(buffers.input), stride(buffers.input, input_size_)},
           Line{cursor.in<std::byte>(buffers.output), stride(buffers.output, size_of(others_.dtype))});
  }

 private:
  int64_t stride(const View& view, int size) const {
    return axis_ == kWidth ? channels() * size : axis_ == kHeight ? view.row_stride : view.depth_stride;
  }

  int axis_, input_size_;
  Tensor others_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::signal
