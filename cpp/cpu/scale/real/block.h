// Blocks of pixels in the input, the output or scratch, and the fewest loops that walk two of them.
#pragma once

#include "core/tensor.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// Unlike a View, it may hold only some of each pixel's channels.
struct Block : View {
  int64_t pixel_stride, element_bytes;

  int64_t stride(int axis) const {
    return axis == kDepth ? depth_stride : axis == kHeight ? row_stride : pixel_stride;
  }

  Block at(const PerAxis<int64_t>& corner) const {
    Block moved = *this;
    moved.data = row<std::byte>(0, corner[kDepth], corner[kHeight]) + corner[kWidth] * pixel_stride;
    return moved;
  }
};

struct Loop {
  int64_t count = 1, source_stride = 0, target_stride = 0;
};

// Axes that follow each other without a gap in both blocks join into one line, or else into one loop.
class Loops {
 public:
  PYACL_INLINE Loops(const Block& source, const Block& target, const Tensor& shape, int skipped_axis)
      : length(shape.inner) {
    int used = 0;
    const auto add = [&](Loop next) PYACL_INLINED {
      if (next.count == 1) return;
      const Loop last = used ? loops_[used - 1] : Loop{length, source.element_bytes, target.element_bytes};
      if (next.source_stride == last.count * last.source_stride &&
          next.target_stride == last.count * last.target_stride) {
        (used ? loops_[used - 1].count : length) *= next.count;
      } else {
        loops_[used++] = next;
      }
    };
    for (int axis : {kWidth, kHeight, kDepth})
      if (axis != skipped_axis) add({shape.size[axis], source.stride(axis), target.stride(axis)});
    add({shape.outer, source.outer_stride, target.outer_stride});
  }

  const Loop& innermost() const { return loops_[0]; }

  // Calls `body(source offset, target offset)` for each step of the other loops.
  template <class Body>
  PYACL_INLINE void for_outer(Body body) const {
    const Loop &a = loops_[3], &b = loops_[2], &c = loops_[1];
    for (int64_t i = 0; i < a.count; ++i)
      for (int64_t j = 0; j < b.count; ++j)
        for (int64_t k = 0; k < c.count; ++k)
          body(i * a.source_stride + j * b.source_stride + k * c.source_stride,
               i * a.target_stride + j * b.target_stride + k * c.target_stride);
  }

  int64_t length;  // of a line, in elements

 private:
  Loop loops_[4];
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
