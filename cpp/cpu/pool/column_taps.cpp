#include "cpu/pool/column_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr double kMostBytes = 16 << 20;

int32_t column_of(const WindowAxis& axis, Border border, int64_t output, int64_t tap, bool repeats_edge) {
  const Window window = axis.window(output);
  int64_t position = window.start + tap * axis.dilation;
  if (repeats_edge) {
    const Window inside = axis.inside(output);
    position = std::clamp(position, inside.start, inside.start + (inside.count - 1) * axis.dilation);
  } else if (tap >= window.count) {
    return ColumnTaps::kLeftOut;
  }
  const int64_t column = source_index(position, axis.size, border);
  if (column != kOutside) return int32_t(column);
  return border == Border::constant ? ColumnTaps::kConstant : ColumnTaps::kLeftOut;
}

ColumnTaps::Tap classify(const int32_t* offsets, int lanes, int64_t row_length) {
  const auto steps_by = [&](int64_t step) {
    for (int lane = 0; lane < lanes; ++lane) {
      if (offsets[lane] != offsets[0] + lane * step) return false;
    }
    return true;
  };
  if (steps_by(1)) return {ColumnTaps::Kind::adjacent, offsets[0]};
  if (steps_by(2)) {
    if (offsets[0] + int64_t{2} * lanes <= row_length) return {ColumnTaps::Kind::even, offsets[0]};
    if (offsets[0] > 0) return {ColumnTaps::Kind::odd, offsets[0] - 1};
  }
  return {ColumnTaps::Kind::scattered, 0};
}

}  // namespace

bool ColumnTaps::fits(const PoolPlan& plan, int lanes) {
  const int64_t groups = ceil_div(plan.output.row_length(), std::max<int64_t>(plan.input.inner, lanes));
  return plan.output.row_length() > 1 && plan.input.row_length() <= kMaxExtent &&
         double(groups) * double(plan.axes[kWidth].kernel) * (8 + 8 * lanes) <= kMostBytes;
}

ColumnTaps::ColumnTaps(const PoolPlan& plan, int lanes, bool repeats_edge)
    : lanes_(lanes),
      count_(plan.axes[kWidth].kernel),
      group_length_(std::max<int64_t>(plan.input.inner, lanes)) {
  const int64_t inner = plan.input.inner, length = plan.output.row_length();
  groups_ = ceil_div(length, group_length_);
  last_group_ = std::max<int64_t>(length - group_length_, 0);
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t tap = 0; tap < count_; ++tap) {
      for (int lane = 0; lane < lanes; ++lane) {
        const int64_t output = std::min(std::min(group * group_length_, last_group_) + lane, length - 1);
        const int32_t column = column_of(plan.axes[kWidth], plan.border, output / inner, tap, repeats_edge);
        columns_.push_back(column);
        offsets_.push_back(column < 0 ? 0 : int32_t(column * inner + output % inner));
      }
      const bool all_read = *std::min_element(columns_.end() - lanes, columns_.end()) >= 0;
      taps_.push_back(all_read ? classify(&offsets_[offsets_.size() - lanes], lanes, plan.input.row_length())
                               : Tap{Kind::scattered, 0});
    }
  }
}

}  // namespace pyacl::cpu::pool
