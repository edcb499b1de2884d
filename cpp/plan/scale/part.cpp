// A box of a scale's output, or the same scale over rearranged arrays, as a plan of its own.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "plan/scale/signal.h"
#include "plan/window.h"

namespace pyacl {
namespace {

template <class T>
std::vector<T> rows_of(const std::vector<T>& table, Range range, int64_t width = 1) {
  if (table.empty()) return {};
  return {table.begin() + range.begin * width, table.begin() + range.end * width};
}

// What some outputs of a ruled axis read, as one window of a pooling.
WindowAxis window_of(const AxisTaps& taps, Range range) {
  const SignalAxis& ruled = taps.ruled;
  std::vector<double> weights;
  const auto positions_of = [&](int64_t output) -> Range {
    if (ruled.rule->phases) return {ruled.start_of(output), ruled.start_of(output) + ruled.phases().window};
    const int64_t start = ruled.rule->taps(ruled.first_output + output, weights) - ruled.first_input;
    return {start, start + int64_t(weights.size())};
  };
  const Range read{positions_of(range.begin).begin, positions_of(range.end - 1).end};
  WindowAxis window;
  window.size = taps.size;
  window.kernel = std::max<int64_t>(read.size(), 1);
  window.before = -read.begin;
  window.after = std::max<int64_t>(read.begin + window.kernel - taps.size, 0);
  window.border = ruled.rule->border;
  return window;
}

AxisTaps axis_part(const AxisTaps& whole, Range range, const std::vector<Range>& sources) {
  AxisTaps part;
  part.size = 0;
  for (Range source : sources) part.size += source.size();
  part.outputs = range.size();
  part.width = whole.width;
  part.weight_bits = whole.weight_bits;
  const double step = (whole.box.stop - whole.box.start) / double(whole.outputs);
  part.box.start = whole.box.start + double(range.begin) * step - double(sources.front().begin);
  part.box.stop = part.box.start + double(range.size()) * step;
  if (whole.ruled.rule) {
    std::vector<Range> same;
    const WindowAxis window = window_of(whole, range);
    part.ruled = whole.ruled;
    part.ruled.first_output += range.begin;
    part.ruled.first_input += window.part({0, 1}, same).before - window.before;
    part.margins = window.margins();
    return part;
  }
  part.first = rows_of(whole.first, range);
  part.count = rows_of(whole.count, range);
  part.weights = rows_of(whole.weights, range, whole.width);
  part.outside = rows_of(whole.outside, range);
  const auto left_out_before = [&](int64_t index) {
    return index < sources.front().end ? sources.front().begin : sources.back().end - part.size;
  };
  for (int64_t i = 0; i < range.size(); ++i) {
    int32_t& first = part.first[i];
    first -= int32_t(left_out_before(first));
    part.wraps |= whole.wraps && int64_t(first) + part.count[i] > part.size;
  }
  return part;
}

// Reverses the rows of a table, and the taps within each.
template <class T>
void mirror_taps(std::vector<T>& table, const AxisTaps& taps) {
  if (table.empty()) return;
  std::reverse(table.begin(), table.end());
  for (int64_t i = 0; i < taps.outputs; ++i) {
    const auto row = table.begin() + i * taps.width;
    std::rotate(row, row + (taps.width - taps.count[i]), row + taps.width);
  }
}

}  // namespace

int64_t AxisTaps::first_output_at(int64_t position) const {
  const double share = (double(position) - box.start) / (box.stop - box.start);
  return std::llrint(std::clamp(share, 0.0, 1.0) * double(outputs));
}

Positions AxisTaps::positions() const {
  if (ruled.rule && !grid) return tabulated(*this, {0, outputs}).positions();
  Positions found{std::vector<double>(outputs)};
  bool only_copies = size == outputs && width == 1 && outside.empty() && !ruled.rule;
  for (int64_t i = 0; only_copies && i < outputs; ++i) only_copies = first[i] == i;
  if (const auto even = only_copies ? SampleGrid{0, 1} : grid) {
    for (int64_t i = 0; i < outputs; ++i) found.centres[i] = even->first + double(i) * even->step;
    found.step = even->step;
  } else {
    for (int64_t i = 0; i < outputs; ++i) {
      double moment = 0, total = 0;
      if (!count.empty())
        for_each_tap(i, [&](int64_t index, double weight) {
          moment += weight * double(index - first[i]);
          total += weight;
        });
      found.centres[i] = first[i] + (total != 0 ? moment / total : 0);
    }
    found.step = outputs > 1 ? found.centres[1] - found.centres[0] : box.stop - box.start;
    for (int64_t i = 2; i < outputs; ++i)
      if (std::fabs(found.centres[i] - found.centres[i - 1] - found.step) > 1e-9) found.step = 0;
  }
  const bool covers_steps =
      found.step == std::floor(found.step) && width == found.step && size == outputs * width;
  if (covers_steps && std::fabs(found.centres[0] - (found.step - 1) / 2) < 1e-9) found.tile = width;
  return found;
}

std::vector<Range> AxisTaps::sources(Range range) const {
  if (ruled.rule) return window_of(*this, range).sources({0, 1});
  const auto end_of = [this](int64_t i) { return int64_t(first[i]) + (count.empty() ? 1 : count[i]); };
  Range hull{size, 0};
  for (int64_t i = range.begin; i < range.end; ++i)
    hull = {std::min<int64_t>(hull.begin, first[i]), std::max(hull.end, end_of(i))};
  if (hull.end <= size) return {hull};

  // Both ends are read. Leave out the widest gap between them.
  std::vector<Range> reads;
  for (int64_t i = range.begin; i < range.end; ++i) reads.push_back({first[i], end_of(i)});
  std::sort(reads.begin(), reads.end(), [](Range a, Range b) { return a.begin < b.begin; });
  Range gap;
  int64_t covered = hull.end - size;
  for (Range read : reads) {
    if (read.begin - covered > gap.size()) gap = {covered, read.begin};
    covered = std::max(covered, read.end);
  }
  if (gap.size() == 0) return {{0, size}};
  return {{0, gap.begin}, {gap.end, size}};
}

Part<ScalePlan> ScalePlan::part(const Region& region) const {
  check_region(region, output);
  Part<ScalePlan> part;
  ScalePlan& plan = part.plan;
  static_cast<ScaleSettings&>(plan) = *this;
  plan.carry(region.outer, region.inner);
  for (int axis : {kDepth, kHeight, kWidth}) {
    part.sources[axis] = axes[axis].sources(region.ranges[axis]);
    plan.axes[axis] = axis_part(axes[axis], region.ranges[axis], part.sources[axis]);
    plan.input.size[axis] = plan.axes[axis].size;
    plan.output.size[axis] = plan.axes[axis].outputs;
  }
  for (const ScalePass& pass : passes) {
    const Range range = region.ranges[pass.axis];
    plan.passes.push_back(
        {pass, rows_of(pass.weights, range, axes[pass.axis].width), rows_of(pass.bias, range)});
  }
  return part;
}

ScalePlan ScalePlan::with_passes(Range kept, const Tensor& given) const {
  ScalePlan plan;
  static_cast<ScaleSettings&>(plan) = *this;
  plan.input = plan.output = given;
  plan.passes = rows_of(passes, kept);
  for (int axis : {kDepth, kHeight, kWidth}) {
    AxisTaps& taps = plan.axes[axis];
    if (std::any_of(plan.passes.begin(), plan.passes.end(),
                    [=](const ScalePass& pass) { return pass.axis == axis; })) {
      taps = axes[axis];
      plan.output.size[axis] = taps.outputs;
      continue;
    }
    taps.size = taps.outputs = given.size[axis];
    taps.box = {0, double(taps.size)};
    taps.first.resize(taps.size);
    std::iota(taps.first.begin(), taps.first.end(), 0);
    taps.count.assign(taps.size, 1);
    taps.weights.assign(taps.size, 1);
  }
  return plan;
}

ScalePlan ScalePlan::transposed(const PerAxis<int>& order) const {
  ScalePlan plan = *this;
  plan.transpose_tensors(order);
  plan.axes = reordered(std::move(plan.axes), order);
  for (ScalePass& pass : plan.passes)
    pass.axis = int(std::find(order.begin(), order.end(), pass.axis) - order.begin());
  return plan;
}

void ScalePlan::mirror(int axis) {
  AxisTaps& taps = axes[axis];
  const auto reverse = [](auto& table) { std::reverse(table.begin(), table.end()); };
  reverse(taps.first), reverse(taps.count), reverse(taps.outside);
  for (int64_t i = 0; i < taps.outputs; ++i)
    taps.first[i] = int32_t(taps.size - taps.first[i] - (taps.count.empty() ? 1 : taps.count[i]));
  mirror_taps(taps.weights, taps);
  for (ScalePass& pass : passes)
    if (pass.axis == axis) mirror_taps(pass.weights, taps), reverse(pass.bias);
}

std::vector<int32_t> ScalePlan::drop_unread_rows() {
  AxisTaps& taps = axes[kHeight];
  std::vector<int32_t> places(taps.size), rows;
  for (int64_t i = 0; i < taps.outputs; ++i)
    std::fill_n(&places[taps.first[i]], taps.count.empty() ? 1 : taps.count[i], 1);
  for (int32_t row = 0; row < taps.size; ++row)
    if (std::exchange(places[row], int32_t(rows.size()))) rows.push_back(row);
  for (int32_t& first : taps.first) first = places[first];
  input.size[kHeight] = taps.size = int64_t(rows.size());
  return rows;
}

}  // namespace pyacl
