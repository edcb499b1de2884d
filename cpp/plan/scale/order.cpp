// Which axis of a scale goes first.
#include <algorithm>

#include "plan/scale/passes.h"

namespace pyacl {
namespace {

// Compares the two orders of an 8-bit scale, in vector instructions per 16 outputs. Combining rows is
// cheap. Combining columns takes a shuffle for each pair of taps, or else transposing there and back.
bool height_first_is_cheaper(const ScalePlan& plan, const PerAxis<ScaleAxis>& axes) {
  const double row_step = axes[kHeight].step(), column_step = axes[kWidth].step();
  const double row_taps = double(round_up(plan.axes[kHeight].width, 2));
  const double column_taps = double(round_up(plan.axes[kWidth].width, 2));
  const double height_first = column_step * (2.5 * row_taps + 8) + 2 * column_taps + 6;

  // The loads for one shuffle, as a mean over gray and colour images.
  const double windows = column_step <= 1.2 ? 1 : std::clamp(0.75 * column_step, 1.6, 4.0);
  const double shuffled = column_taps / 2 * (3 * windows + 3) + 3;
  const double transposed = 3.5 * column_step + 3 * column_taps + 8;
  const double width_first = std::min(row_step, row_taps) * std::min(shuffled, transposed) + 2 * row_taps + 3;
  return height_first < width_first;
}

bool is_height_first(const ScalePlan& plan, const PerAxis<ScaleAxis>& axes, ByteFormat format) {
  const ScaleAxis &height = axes[kHeight], &width = axes[kWidth];
  if (plan.arithmetic == Arithmetic::real) return height.step() > 1;
  if (format == ByteFormat::pillow)
    return height.size - height.outputs > std::max<int64_t>(0, 2 * (width.size - width.outputs));
  return format == ByteFormat::own && height_first_is_cheaper(plan, axes);
}

}  // namespace

bool is_identity(const AxisTaps& taps) {
  if (taps.size != taps.outputs || !only_picks(taps)) return false;
  for (int64_t i = 0; i < taps.outputs; ++i)
    if (taps.first[i] != i) return false;
  return true;
}

void order_passes(ScalePlan& plan, const PerAxis<ScaleAxis>& axes, ByteFormat format) {
  PerAxis<int> order{kWidth, kHeight, kDepth};
  if (is_height_first(plan, axes, format)) std::swap(order[0], order[1]);
  // Where nothing shrinks, the depth is cheapest on the input, as tiles then need no overlap for it.
  const bool grows = plan.arithmetic == Arithmetic::real && order[0] == kWidth && axes[kWidth].step() <= 1;
  if (axes[kDepth].step() > 1 || grows) std::rotate(order.begin(), order.begin() + 2, order.end());
  for (int axis : order)
    if (!is_identity(plan.axes[axis])) plan.passes.emplace_back().axis = axis;
}

}  // namespace pyacl
