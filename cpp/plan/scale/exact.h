// The sampling of one axis as plain numbers, from which a device works out the taps.
#pragma once

#include <cstdint>

namespace pyacl {

// Position `m` is `whole_start + (m * (whole_length + length_rest) + offset + start_rest) / denominator`.
// The edges of area `i` are the positions `i` and `i + 1`. A filter's output `i` lies at `2 * i + centred`,
// and has `side` taps on either side. Their distances, in units of 1 / denominator, are multiplied by `times
// / unit`.
struct ExactRule {
  int64_t denominator = 1, whole_start = 0, whole_length = 0, centred = 0, offset = 0, side = 0;
  double start_rest = 0, length_rest = 0, times = 1, unit = 1, cubic_a = 0;
  double sliver = 0;  // see AxisRule::sliver
};

// The positions of a preset, which a device follows in the place of those. The denominator is then 1.
// Output `i` lies at `(i + offset) * step + start - shift`.
struct RoundedPositions {
  double start, step, offset = 0, shift = 0;
  bool rounds_output = false, rounds_position = false;  // to float32
  bool is_fused = false;
  bool floors_in_float32 = false;
  double zoom = 0;  // of OpenCV's enlarging area, which finds a position's fraction from this

  // A Locate, for a filter whose first taps lie `before` elements ahead of the positions.
  void locate(int64_t first, int64_t count, int64_t before, int64_t* starts, double* fractions) const;

  // The same for nearest, which `rounds` a position or floors it.
  void pick(int64_t first, int64_t count, bool rounds, int64_t* starts, double* fractions) const;
};

// A running sum in float64 rises evenly between two powers of 2. This is one such stretch of outputs.
struct Stretch {
  double first_output, sum, step;

  double at(int64_t output) const { return sum + (double(output) - first_output) * step; }
};

// Which elements an area weighs: all by their overlap; equally, all that it touches or those whose centres it
// holds; or by their overlap, if that is more than kOpenCvSliver.
enum class Cover { overlaps, touched, centres, without_slivers };
constexpr double kOpenCvSliver = 1e-3;

}  // namespace pyacl
