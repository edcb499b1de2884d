#include "plan/window.h"

namespace pyacl {

Range WindowAxis::interior() const {
  if (is_adaptive() || size + before < span()) return {};
  const int64_t end = std::min(outputs, (size + before - span()) / stride + 1);
  return {std::min(end, ceil_div(std::max<int64_t>(before, 0), stride)), end};
}

Margins WindowAxis::margins() const {
  if (is_adaptive()) return {};
  const int64_t reach = (outputs - 1) * stride - before + span() - size;
  return {std::max<int64_t>(before, 0), std::clamp<int64_t>(reach, 0, after)};
}

WindowAxis WindowAxis::part(Range range, Border border, std::vector<Range>& sources) const {
  WindowAxis axis = *this;
  axis.outputs = range.size();
  const int64_t first = window(range.begin).start;
  const Window last = window(range.end - 1);
  if (is_adaptive()) {
    sources = {{first, last.start + last.count}};
    axis.size = sources[0].size();
    axis.bins.first_output += range.begin;
    axis.bins.first_input += first;
    return axis;
  }

  const int64_t end = std::min(last.start + span(), size + after);
  const bool leaves_input = first < 0 || end > size;
  if (border == Border::wrap && leaves_input && end - first < size) {
    // The pieces from both ends are joined, and then no border is left.
    const int64_t begin = source_index(first, size, border), stop = begin + end - first;
    sources = {{begin, std::min(stop, size)}};
    if (stop > size) sources.push_back({0, stop - size});
    axis.size = end - first;
    axis.before = axis.after = 0;
    return axis;
  }

  Range source{std::clamp<int64_t>(first, 0, size - 1), std::clamp<int64_t>(end, 1, size)};
  if (border == Border::wrap && leaves_input) source = {0, size};
  if (border == Border::reflect || border == Border::symmetric) {
    if (first < 0) source.end = std::clamp(1 - first, source.end, size);
    if (end > size) source.begin = std::clamp<int64_t>(2 * size - end - 1, 0, source.begin);
  }
  sources = {source};
  axis.size = source.size();
  axis.before = source.begin - first;
  axis.after = std::max<int64_t>(end - source.end, 0);
  return axis;
}

}  // namespace pyacl
