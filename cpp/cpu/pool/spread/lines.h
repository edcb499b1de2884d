// The windows of one axis as ranges of a list of lines, in which borders and dilation no longer show.
#pragma once

#include <vector>

#include "plan/window.h"

namespace pyacl::cpu::spread {

// The taps that an output's divisor counts.
inline Window counted_taps(const WindowAxis& axis, int64_t output) {
  return axis.border == Border::exclude ? axis.inside(output) : axis.window(output);
}

struct WindowLines {
  std::vector<Range> windows;
  std::vector<const std::byte*> lines;
  int64_t spacing = 1;   // between the outputs whose windows share lines
  bool overlap = false;  // so much that they had best share their sums

  // Element `i` of the axis is the line at `first + i * step`, and a constant border is that at `border`.
  void list(const WindowAxis& axis, const std::byte* first, int64_t step, const std::byte* border);
};

}  // namespace pyacl::cpu::spread
