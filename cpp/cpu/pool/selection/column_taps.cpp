#include "cpu/pool/selection/column_taps.h"

#include <numeric>

namespace pyacl::cpu::pool {
namespace {

constexpr double kSmallBytes = 1 << 20;  // tables may take this much, or as much as the input

int32_t column_of(const WindowAxis& axis, int64_t output, int64_t tap, bool repeats_edge) {
  const Window window = axis.window(output);
  int64_t position = window.start + tap * axis.dilation;
  if (repeats_edge) {
    const Window inside = axis.inside(output);
    position = std::clamp(position, inside.start, inside.start + (inside.count - 1) * axis.dilation);
  } else if (tap >= window.count) {
    return ColumnTaps::kLeftOut;
  }
  const int64_t column = axis.source(position);
  if (column != kOutside) return int32_t(column);
  return axis.border == Border::constant ? ColumnTaps::kConstant : ColumnTaps::kLeftOut;
}

// `room` is how much of the row lies past the shift of the group's last vector.
ColumnTaps::Tap classify(const int32_t* offsets, int64_t lanes, int64_t room) {
  const auto steps_by = [&](int64_t step) {
    for (int lane = 0; lane < lanes; ++lane) {
      if (offsets[lane] != offsets[0] + lane * step) return false;
    }
    return true;
  };
  if (steps_by(1)) return {ColumnTaps::Kind::adjacent, true, offsets[0]};
  if (steps_by(2)) {
    if (offsets[0] + 2 * lanes <= room) return {ColumnTaps::Kind::even, true, offsets[0]};
    if (offsets[0] > 0) return {ColumnTaps::Kind::odd, true, offsets[0] - 1};
  }
  return {ColumnTaps::Kind::scattered, true, 0};
}

}  // namespace

bool ColumnTaps::fits(const PoolPlan& plan, int lanes) {
  const WindowAxis& axis = plan.axes[kWidth];
  const int64_t edges = (axis.outputs - axis.interior().size()) * plan.input.inner;
  const int64_t groups = edges / std::max<int64_t>(plan.input.inner, lanes) + 4;
  return plan.input.row_length() <= kMaxExtent && double(groups) * double(axis.kernel) * (64 + 8 * lanes) <=
                                                      std::max(kSmallBytes, double(plan.input.bytes()));
}

ColumnTaps::ColumnTaps(const PoolPlan& plan, int lanes, int size, bool repeats_edge)
    : lanes_(lanes), size_(size), count_(plan.axes[kWidth].kernel) {
  add_groups(plan);
  for (const Group& group : groups_) add_taps(plan, group, repeats_edge);
  int64_t tap = 0;
  for (Group& group : groups_) {
    group.taps = &taps_[tap];
    group.columns = &columns_[tap * lanes];
    group.offsets = &offsets_[tap * lanes];
    group.is_scattered =
        std::any_of(group.taps, group.taps + count_, [](Tap each) { return each.kind >= Kind::shuffled; });
    group.steps = steps_.data();
    tap += count_;
  }
}

void ColumnTaps::add_groups(const PoolPlan& plan) {
  const WindowAxis& axis = plan.axes[kWidth];
  const int64_t inner = plan.input.inner, length = plan.output.row_length();
  const Range interior = axis.interior();
  const int64_t run = std::max(inner, lanes_), pixels = run / inner;
  const auto shift_by = [&](int64_t count) {
    return Shift{count * inner, count * axis.stride * inner, count * axis.stride};
  };
  for (int64_t next = 0; next < length;) {
    Group group{
        std::clamp<int64_t>(length - lanes_, 0, next), run, 1, shift_by(pixels), {}, {}, {}, {}, {}, {}};
    const int64_t room = interior.end * inner - group.output - run;
    if (group.output >= interior.begin * inner && room > 0) {
      group.repeats += ceil_div(room / inner, pixels);
      group.last = shift_by(room / inner);
    }
    next = group.output + group.last.output + run;
    groups_.push_back(group);
  }
}

void ColumnTaps::add_taps(const PoolPlan& plan, const Group& group, bool repeats_edge) {
  const int64_t inner = plan.input.inner, last = plan.output.row_length() - 1;
  const int64_t room = plan.input.row_length() - group.last.input;
  for (int64_t tap = 0; tap < count_; ++tap) {
    bool all_read = true;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int64_t output = std::min(group.output + lane, last);
      const int32_t column = column_of(plan.axes[kWidth], output / inner, tap, repeats_edge);
      columns_.push_back(column);
      offsets_.push_back(column < 0 ? 0 : int32_t(column * inner + output % inner));
      all_read &= column >= 0;
    }
    const int32_t* offsets = &offsets_[offsets_.size() - lanes_];
    taps_.push_back(all_read ? classify(offsets, lanes_, room) : Tap{Kind::scattered, false, 0});
    if (taps_.back().kind == Kind::scattered) shuffle(taps_.back(), offsets, room - (group.length - lanes_));
  }
}

void ColumnTaps::shuffle(Tap& tap, const int32_t* offsets, int64_t room) {
  const int64_t size = size_, together = 16 / size, first = int64_t(steps_.size());
  if (room < together || double(first * sizeof(Step)) > kSmallBytes) return;
  tap.kind = Kind::shuffled;
  tap.offset = int32_t(first);
  for (int64_t begin = 0; begin < lanes_; begin += together) {
    std::vector<int64_t> left(std::min(together, lanes_ - begin));
    std::iota(left.begin(), left.end(), begin);
    std::sort(left.begin(), left.end(), [&](int64_t a, int64_t b) { return offsets[a] > offsets[b]; });
    for (int32_t index = 0; !left.empty(); ++index) {
      if (index == tap.steps)
        ++tap.steps, std::fill_n(steps_.emplace_back().picks, sizeof(Step::picks), 0x80);
      Step& step = steps_[first + index];
      const int64_t window = std::min<int64_t>(offsets[left.back()], room - together);
      step.windows[begin / together] = window * size;
      for (; !left.empty() && offsets[left.back()] < window + together; left.pop_back())
        std::iota(step.picks + left.back() * size, step.picks + (left.back() + 1) * size,
                  (offsets[left.back()] - window) * size);
    }
  }
}

}  // namespace pyacl::cpu::pool
