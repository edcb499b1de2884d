// pyacl's own sampling. Positions are kept as fractions, so ties and zero weights are exact.
#include <algorithm>
#include <cmath>

#include "plan/scale/rules.h"

namespace pyacl {
namespace {

int64_t floor_of(double value) {
  const int64_t truncated = int64_t(value);
  return truncated - (value < double(truncated));
}

// The positions `start + (multiple * length + offset) / denominator`.
class Grid {
 public:
  // `whole + rest / denominator`. Without a fractional box, `rest` is a whole number.
  struct Position {
    int64_t whole;
    double rest;
  };

  Grid(double start, double length, int64_t denominator)
      : denominator_(denominator),
        whole_start_(floor_of(start)),
        whole_length_(floor_of(length)),
        start_rest_((start - double(whole_start_)) * double(denominator)),
        length_rest_(length - double(whole_length_)) {}

  double denominator() const { return double(denominator_); }

  // `rest` is within 0..denominator.
  Position at(int64_t multiple, int64_t offset = 0) const {
    const int64_t numerator = multiple * whole_length_ + offset;
    Position position{whole_start_ + numerator / denominator_,
                      double(numerator % denominator_) + double(multiple) * length_rest_ + start_rest_};
    if (position.rest < 0 || position.rest >= denominator()) {
      const int64_t carry = floor_of(position.rest / denominator());
      position.whole += carry;
      position.rest = std::max(0.0, position.rest - double(carry) * denominator());
    }
    return position;
  }

 private:
  int64_t denominator_, whole_start_, whole_length_;
  double start_rest_, length_rest_;
};

// Where each output samples the input.
class Samples {
 public:
  Samples(Sampling sampling, const ScaleAxis& axis)
      : grid_(axis.box.start, axis.box.stop - axis.box.start - (sampling == Sampling::align_corners),
              2 * std::max<int64_t>(1, axis.outputs - (sampling == Sampling::align_corners))),
        centred_(sampling == Sampling::center),
        outputs_(axis.outputs) {}

  double denominator() const { return grid_.denominator(); }

  Grid::Position at(int64_t output) const { return grid_.at(2 * output + centred_, -centred_ * outputs_); }

 private:
  Grid grid_;
  int64_t centred_, outputs_;
};

AxisTaps exact_nearest(Sampling sampling, const ScaleAxis& axis) {
  const Samples samples(sampling, axis);
  return nearest_taps(axis.size, axis.outputs, [&](int64_t output) {
    const auto [whole, rest] = samples.at(output);
    return whole + (sampling != Sampling::top_left && 2 * rest >= samples.denominator());
  });
}

AxisTaps exact_area(const ScaleAxis& axis) {
  const double length = axis.box.stop - axis.box.start;
  const Grid edges(axis.box.start, length, axis.outputs);
  const auto rule = [&](int64_t output, std::vector<double>& weights) {
    const Grid::Position from = edges.at(output), to = edges.at(output + 1);
    weights.assign(std::max<int64_t>(0, to.whole - from.whole) + 1, edges.denominator());
    if (weights.size() > 1) {
      weights.front() -= from.rest;
      weights.back() = to.rest;
    }
    return from.whole;
  };
  // The box lies inside the array, so only rounding could reach a border.
  AxisTaps taps =
      weighted_taps(axis.size, axis.outputs, length / double(axis.outputs) + 2, Border::exclude, rule);
  taps.margins = {};
  return taps;
}

AxisTaps exact_filter(const ScaleOptions& options, const ScaleAxis& axis) {
  const Samples samples(options.sampling, axis);
  const double length = axis.box.stop - axis.box.start, outputs = double(axis.outputs);
  const bool widens = options.antialias && length > outputs;
  const Filter filter(options.method, options.cubic_a, widens ? outputs / length : 1);
  const double denominator = samples.denominator(), times = widens ? outputs : 1;
  const double unit = widens ? denominator * length : denominator;
  // Taps lie strictly within the filter's radius, on either side of a position between two elements.
  const int64_t side = int64_t(std::ceil(filter.radius() * (widens ? length / outputs : 1)));
  const auto rule = [&](int64_t output, std::vector<double>& weights) {
    const auto [whole, rest] = samples.at(output);
    weights.resize(2 * side);
    for (int64_t k = 0; k < 2 * side; ++k)
      weights[k] = (double(k + 1 - side) * denominator - rest) * times / unit;
    filter.weigh(weights);
    return whole + 1 - side;
  };
  return weighted_taps(axis.size, axis.outputs, 2 * double(side), options.border, rule);
}

ScaleOptions own_options(const ScaleSpec& spec) {
  return {spec.method, spec.antialias.value_or(false), spec.sampling.value_or(Sampling::center),
          spec.cubic_a.value_or(-0.5), spec.border.value_or(Border::exclude)};
}

AxisTaps own_taps(const ScaleSpec&, const ScaleOptions& options, int axis, const PerAxis<ScaleAxis>& axes) {
  return exact_taps(options, axes[axis]);
}

}  // namespace

AxisTaps exact_taps(const ScaleOptions& options, const ScaleAxis& axis) {
  if (options.method == Method::nearest) return exact_nearest(options.sampling, axis);
  return options.method == Method::area ? exact_area(axis) : exact_filter(options, axis);
}

double rounded_size(double size, double factor) { return std::max(1.0, std::floor(size * factor + 0.5)); }

const ScaleRules kOwnRules = {own_options, rounded_size, own_taps};

}  // namespace pyacl
