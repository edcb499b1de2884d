// Blocks of pixels in the input, the output or scratch, and the fewest loops that walk two of them.
#pragma once

#include "cpu/common/lines.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// Unlike a View, it may hold only some of each pixel's channels.
struct StridedView : View {
  int64_t pixel_stride, element_bytes;

  int64_t stride(int axis) const {
    return axis == kDepth ? depth_stride : axis == kHeight ? row_stride : pixel_stride;
  }

  StridedView at(const PerAxis<int64_t>& corner) const {
    StridedView moved = *this;
    moved.data = row<std::byte>(0, corner[kDepth], corner[kHeight]) + corner[kWidth] * pixel_stride;
    return moved;
  }
};

// Axes that follow each other without a gap in both blocks join into one line, or else into one loop.
class JoinedAxes {
 public:
  PYACL_INLINE JoinedAxes(const StridedView& source, const StridedView& target, const Tensor& shape,
                          int skipped_axis)
      : length(shape.inner) {
    int used = 0;
    const auto add = [&](Lines next) PYACL_INLINED {
      if (next.count == 1) return;
      const Lines last = used ? loops_[used - 1] : Lines{length, source.element_bytes, target.element_bytes};
      if (next.source_step == last.count * last.source_step &&
          next.target_step == last.count * last.target_step) {
        (used ? loops_[used - 1].count : length) *= next.count;
      } else {
        loops_[used++] = next;
      }
    };
    for (int axis : {kWidth, kHeight, kDepth})
      if (axis != skipped_axis) add({shape.size[axis], source.stride(axis), target.stride(axis)});
    add({shape.outer, source.outer_stride, target.outer_stride});
  }

  const Lines& innermost() const { return loops_[0]; }

  // Calls `body(source offset, target offset)` for each step of the other loops.
  template <class Body>
  PYACL_INLINE void for_outer(Body body) const {
    const Lines &a = loops_[3], &b = loops_[2], &c = loops_[1];
    for (int64_t i = 0; i < a.count; ++i)
      for (int64_t j = 0; j < b.count; ++j)
        for (int64_t k = 0; k < c.count; ++k)
          body(i * a.source_step + j * b.source_step + k * c.source_step,
               i * a.target_step + j * b.target_step + k * c.target_step);
  }

  int64_t length;  // of a line, in elements

 private:
  Lines loops_[4] = {{1, 0, 0}, {1, 0, 0}, {1, 0, 0}, {1, 0, 0}};
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
