// Each choice has a loop of its own, which the compiler can vectorise.
#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/scale/exact.h"
#include "plan/scale/polyphase.h"

namespace pyacl {
namespace {

template <class Change>
void change_all(double* values, int64_t count, const Change& change) {
  std::transform(values, values + count, values, change);
}

void find_positions(const RoundedPositions at, int64_t first, int64_t count, double* positions) {
  if (at.rounds_output) {
    for (int i = 0; i < int(count); ++i) positions[i] = float(double(first) + i) + float(at.offset);
  } else {
    for (int i = 0; i < int(count); ++i) positions[i] = double(first) + i + at.offset;
  }
  if (at.is_fused) {
    change_all(positions, count, [=](double moved) { return std::fma(moved, at.step, at.start - at.shift); });
  } else {
    change_all(positions, count, [=](double moved) { return moved * at.step + at.start - at.shift; });
  }
  if (at.rounds_position) change_all(positions, count, [](double position) { return float(position); });
}

}  // namespace

void RoundedPositions::locate(int64_t first, int64_t count, int64_t before, int64_t* starts,
                              double* fractions) const {
  find_positions(*this, first, count, fractions);
  if (floors_in_float32) {  // a position stays beside the element that it would have there
    change_all(fractions, count, [](double position) {
      const auto whole = double(floor_of(float(position)));
      return std::clamp(position, whole, whole + 1);
    });
  }
  for (int i = 0, zooming = zoom != 0 ? int(count) : 0; i < zooming; ++i) {
    const auto left = double(int32_t(fractions[i]));
    const float share = std::max(float(double(first) + (i + 1) - (left + 1) * zoom), 0.0f);
    fractions[i] = left + (share - float(int32_t(share)));
  }
  for (int64_t i = 0; i < count; ++i) {
    const int64_t whole = floor_of(fractions[i]);
    starts[i] = whole - before;
    fractions[i] -= double(whole);
  }
}

void RoundedPositions::pick(int64_t first, int64_t count, bool rounds, int64_t* starts,
                            double* fractions) const {
  find_positions(*this, first, count, fractions);
  if (rounds) change_all(fractions, count, [](double position) { return position + 0.5; });
  if (floors_in_float32) change_all(fractions, count, [](double position) { return float(position); });
  for (int64_t i = 0; i < count; ++i) starts[i] = int64_t(std::exchange(fractions[i], 0));
}

}  // namespace pyacl
