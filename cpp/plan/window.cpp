#include "plan/window.h"

namespace pyacl {

Range WindowAxis::interior() const {
  if (is_adaptive() || size + before < span()) return {};
  const int64_t end = std::min(outputs, (size + before - span()) / stride + 1);
  return {std::min(end, ceil_div(std::max<int64_t>(before, 0), stride)), end};
}

Range WindowAxis::fully_divided() const {
  if (border == Border::exclude || is_adaptive()) return interior();
  return {0, outputs - (window(outputs - 1).count < kernel)};
}

Range WindowAxis::covering(Range positions) const {
  if (is_adaptive()) return {positions.begin * outputs / size, ceil_div(positions.end * outputs, size)};
  const int64_t end = std::min((positions.end - 1 + before) / stride + 1, outputs);
  return {std::min(ceil_div(std::max<int64_t>(positions.begin + before - span() + 1, 0), stride), end), end};
}

Margins WindowAxis::margins() const {
  if (is_adaptive()) return {};
  const int64_t reach = (outputs - 1) * stride - before + span() - size;
  return {std::max<int64_t>(before, 0), std::clamp<int64_t>(reach, 0, after)};
}

WindowAxis WindowAxis::part(Range range, std::vector<Range>& sources) const {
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
    // The chunks from both ends are joined, and then no border is left.
    const int64_t begin = source(first), stop = begin + end - first;
    sources = {{begin, std::min(stop, size)}};
    if (stop > size) sources.push_back({0, stop - size});
    axis.size = end - first;
    axis.before = axis.after = 0;
    return axis;
  }

  Range read{std::clamp<int64_t>(first, 0, size - 1), std::clamp<int64_t>(end, 1, size)};
  if (border == Border::wrap && leaves_input) read = {0, size};
  if (border == Border::reflect || border == Border::symmetric) {
    if (first < 0) read.end = std::clamp(1 - first, read.end, size);
    if (end > size) read.begin = std::clamp<int64_t>(2 * size - end - 1, 0, read.begin);
  }
  sources = {read};
  axis.size = read.size();
  axis.before = read.begin - first;
  axis.after = std::max<int64_t>(end - read.end, 0);
  return axis;
}

std::vector<Range> WindowAxis::sources(Range range) const {
  std::vector<Range> ranges;
  part(range, ranges);
  return ranges;
}

int64_t WindowAxis::first_output_at(int64_t position) const {
  if (is_adaptive()) return (position * outputs + size / 2) / size;
  return ceil_div(std::max<int64_t>(position + before - (span() - 1) / 2, 0), stride);
}

Positions WindowAxis::positions() const {
  Positions found{std::vector<double>(outputs), double(is_adaptive() ? 0 : stride)};
  for (int64_t output = 0; output < outputs; ++output) {
    const Window taps = border == Border::exclude ? inside(output) : window(output);
    found.centres[output] = double(taps.start) + double((taps.count - 1) * dilation) / 2;
    if (taps.count < kernel) found.step = 0;
    found.taps = output == 0 || found.taps == taps.count ? taps.count : 0;
  }
  const bool reads_no_border = before == 0 && (border == Border::exclude || margins().after == 0);
  if (!is_adaptive() && dilation == 1 && stride == kernel && reads_no_border) found.tile = kernel;
  return found;
}

Border border_of(const PerAxis<WindowAxis>& axes) {
  Border found = Border::exclude;
  for (const WindowAxis& axis : axes)
    if (axis.border != Border::exclude && found != Border::constant) found = axis.border;
  return found;
}

PerAxis<std::vector<Range>> WindowPlan::cut_to(const Region& region) {
  check_region(region, output);
  carry(region.outer, region.inner);
  PerAxis<std::vector<Range>> sources;
  for (int axis = 0; axis < 3; ++axis) {
    axes[axis] = axes[axis].part(region.ranges[axis], sources[axis]);
    input.size[axis] = axes[axis].size;
    output.size[axis] = axes[axis].outputs;
  }
  return sources;
}

void WindowPlan::transpose(const PerAxis<int>& order) {
  transpose_tensors(order);
  axes = reordered(axes, order);
}

}  // namespace pyacl
