// A polyphase filter: the taps of a signal's outputs in a form that vectors can work out as they go.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/tensor.h"

namespace pyacl {

inline int64_t floor_of(double value) {
  const int64_t truncated = int64_t(value);
  return truncated - (value < double(truncated));
}

// The first of `count` outputs of which `holds`, which stays true from there on.
template <class Holds>
int64_t first_where(int64_t count, const Holds& holds) {
  Range range{0, count};
  while (range.size() > 0) {
    const int64_t middle = range.begin + range.size() / 2;
    holds(middle) ? range.end = middle : range.begin = middle + 1;
  }
  return range.begin;
}

// A rule's weights as polynomials of the phase, for kernels that work them out as they go.
//
// The phases are cut into cells, at every multiple of 2^shift and at every knot. So a phase lies in cell
// (phase >> shift) + the number of knots at or below it, and its weight k is the sum over d < terms of
//   coefficients[(cell * terms + d) * stride + k] * t^d,   where t = (phase - the cell's first) * unit.
//
// With `is_single` there is one cell, and t = (max(phase, lowest) - origin) * unit + origin_t runs from -1/2,
// where an output is just its tap window / 2 - 1, to 1/2, where it is the next. So the weights at -t are
// those at t in reverse. `terms` is then even.
struct WeightCurves {
  // With `is_single`, outputs are at most this far apart.
  static constexpr double kMaxSingleStep = 2.05;
  static constexpr int kMaxSingleSide = 4;  // and have at most so many taps on either side
  // `stride` fills a multiple of 16 bytes with zeros, and past kShortBytes, whole cache lines.
  static constexpr int kShortBytes = 48, kLineBytes = 64;
  static constexpr int kLineTerms = 2, kDoubleTerms = 5;  // what `terms` may be, unless `is_single`

  bool is_single = false, is_double = false;
  int32_t lowest = 0, origin = 0;
  int shift = 30, terms = kLineTerms;
  int64_t stride = 0;
  double unit = 1, origin_t = 0;
  double error = 0;  // for 8-bit data: bounds that of any weight, when evaluated in float32

  // The coefficients, in the type that sums are taken in.
  struct alignas(kLineBytes) CacheLine {
    std::byte bytes[kLineBytes];
  };
  std::vector<CacheLine> coefficients;
};

// Sets the first taps of `count` outputs, and their phases as fractions of the period.
using Locate = std::function<void(int64_t first, int64_t count, int64_t* starts, double* fractions)>;

// Each output has a position, `step` past the one before. It reads `window` elements from position / period
// on, with weights that depend only on its phase, position % period. `step` and `period` are coprime.
struct Polyphase {
  static constexpr int64_t kMaxPeriod = 1 << 30, kMaxWindow = 10240;

  int64_t period = 1, step = 1, first_position = 0;
  // Where positions are rounded, as under a preset, this gives them, and `step` is their mean. They never go
  // back, and stray from even steps by less than `jitter` elements. The period is then kMaxPeriod.
  Locate locate;
  double jitter = 0;

  int32_t window = 1;  // a window of 1 only picks, and has none of what follows

  std::function<void(double phase, std::vector<double>& weights)> raw_weights;  // in any unit
  std::vector<int32_t> knots;  // rising. Weights are smooth from each to the phase before the next
  bool is_symmetric = true;    // whether, with a stretch of 1, WeightCurves may be single
  double stretch = 1;          // the elements in a unit of the filter
  bool is_straight = false;    // whether weights are linear between knots
  double aligned_phase = 0;    // with a stretch of 1: at which, or up to which, an output is a single tap
  WeightCurves curves;

  // If not 0, curves follow the raw weights over this, which need not sum to 1. Those of linear and area are
  // straight, so that each is accurate by itself.
  double fixed_total = 0;

  // Sets the `window` weights. Returns them less the zeros at either end.
  Range weigh(double phase, std::vector<double>& weights) const;

  int64_t start_of(int64_t output) const;
  // Not for a rule with `locate`.
  int64_t phase_of(int64_t output) const {
    return first_position + output * step - start_of(output) * period;
  }
  // The first of so many outputs whose window starts at or past `position`.
  int64_t first_from(int64_t position, int64_t outputs) const;
  double elements_per_output() const { return double(step) / double(period); }
  double widest_step() const { return elements_per_output() + jitter; }
  int64_t table_bytes() const { return int64_t(curves.coefficients.capacity()) * WeightCurves::kLineBytes; }
};

// The bytes of the floating-point type that sums of `dtype` are taken in.
constexpr int sum_bytes(DType dtype) { return fits_float32(dtype) ? 4 : 8; }

// A rule without weights, whose outputs lie about `step` apart.
Polyphase located_rule(double step, double jitter, Locate locate);

// For outputs that lie at `position(output)`, with their first taps `before` elements ahead of that.
template <class Position>
Locate locating(int64_t before, Position position) {
  return [=](int64_t first, int64_t count, int64_t* starts, double* fractions) {
    const Position own = position;  // which the stores cannot change
    for (int64_t i = 0; i < count; ++i) {
      const auto at = double(own(first + i));
      const int64_t whole = floor_of(at);
      starts[i] = whole - before;
      fractions[i] = at - double(whole);
    }
  };
}

// Nothing if no curves of a reasonable size are accurate enough for `dtype`.
std::optional<WeightCurves> fit_curves(const Polyphase& rule, DType dtype);

}  // namespace pyacl
