// The sampling of one axis as plain numbers, from which a device works out the taps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "plan/scale/polyphase.h"

namespace pyacl {

// Position `m` is `whole_start + (m * (whole_length + length_rest) + offset + start_rest) / denominator`.
// The edges of area `i` are the positions `i` and `i + 1`. A filter's output `i` lies at `2 * i + centred`,
// and has `side` taps on either side. Their distances, in units of 1 / denominator, are multiplied by `times
// / unit`.
struct ExactRule {
  int64_t denominator, whole_start, whole_length, centred, offset, side;
  double start_rest, length_rest, times, unit, cubic_a;
  double sliver;  // see AxisRule::sliver
};

// The positions of a preset, which a device follows in the place of those. The denominator is then 1.
struct RoundedPositions {
  double start, step, offset;
  bool rounds_output, rounds_position;  // to float32
  bool is_fused = false;
  bool floors_in_float32 = false;  // then it stays beside the element that it would have there

  double operator()(int64_t output) const {
    const double moved = rounds_output ? float(output) + float(offset) : double(output) + offset;
    const double position = is_fused ? std::fma(moved, step, start - offset) : moved * step + start - offset;
    if (floors_in_float32) {
      const auto whole = double(floor_of(float(position)));
      return std::clamp(position, whole, whole + 1);
    }
    return rounds_position ? float(position) : position;
  }
};

}  // namespace pyacl
