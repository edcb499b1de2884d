// pyacl's own sampling. Positions are kept as fractions, so ties and zero weights are exact.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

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
    const __int128 numerator = __int128(multiple) * whole_length_ + offset;
    const int64_t whole = numerator == int64_t(numerator) ? int64_t(numerator) / denominator_
                                                          : int64_t(numerator / denominator_);
    Position position{whole_start_ + whole, double(int64_t(numerator - __int128(whole) * denominator_)) +
                                                double(multiple) * length_rest_ + start_rest_};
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

[[noreturn]] void refuse_outside(const ScaleAxis& axis, int64_t output) {
  fail<ValueError>("box (", axis.box.start, ", ", axis.box.stop, ") leaves output ", output,
                   " with no tap inside an axis of ", axis.size,
                   "; say what lies outside with border=, such as \"constant\" or \"replicate\"");
}

AxisTaps exact_nearest(const ScaleOptions& options, const ScaleAxis& axis) {
  const Samples samples(options.sampling, axis);
  std::vector<double> outside;
  Margins margins;
  AxisTaps taps = nearest_taps(axis.size, axis.outputs, [&](int64_t output) {
    const auto [whole, rest] = samples.at(output);
    const int64_t position =
        whole + (options.sampling != Sampling::top_left && 2 * rest >= samples.denominator());
    // Only rounding takes a position past an edge that the box does not cross.
    if (!(position < 0 && axis.box.start < 0) &&
        !(position >= axis.size && axis.box.stop > double(axis.size)))
      return position;
    if (options.border == Border::exclude) refuse_outside(axis, output);
    margins = {std::max(margins.before, -position), std::max(margins.after, position + 1 - axis.size)};
    if (options.border != Border::constant) return source_index(position, axis.size, options.border);
    outside.resize(axis.outputs);
    outside[output] = 1;
    return position;
  });
  taps.outside = std::move(outside), taps.margins = margins;
  return taps;
}

// weighted_taps, with the checks of a box that leaves the input.
AxisTaps boxed_taps(const ScaleAxis& axis, int64_t rows, double reach, Border border, const TapRule& rule) {
  if (!axis.leaves_input()) return weighted_taps(axis.size, rows, reach, border, rule);
  check_table(double(rows) * reach, axis.size,
              axis.outputs);  // taps outside take no room, but they take time
  return weighted_taps(axis.size, rows, reach, border, [&](int64_t output, std::vector<double>& weights) {
    const int64_t start = rule(output, weights);
    const auto at = [&](int64_t index) {
      return weights.begin() + std::clamp<int64_t>(index - start, 0, weights.size());
    };
    if (border == Border::exclude &&
        std::all_of(at(0), at(axis.size), [](double weight) { return weight == 0; }))
      refuse_outside(axis, output);
    return start;
  });
}

int64_t output_of_row(int64_t row, Range skipped) { return row < skipped.begin ? row : row + skipped.size(); }

AxisTaps exact_area(const ScaleAxis& axis, Border border, Range skipped) {
  const double length = axis.box.stop - axis.box.start;
  const Grid edges(axis.box.start, length, axis.outputs);
  const auto rule = [&](int64_t row, std::vector<double>& weights) {
    const int64_t output = output_of_row(row, skipped);
    const Grid::Position from = edges.at(output), to = edges.at(output + 1);
    weights.assign(std::max<int64_t>(0, to.whole - from.whole) + 1, edges.denominator());
    if (weights.size() > 1) {
      weights.front() -= from.rest;
      weights.back() = to.rest;
    }
    return from.whole;
  };
  // From a box inside the array, only rounding could reach a border.
  AxisTaps taps = boxed_taps(axis, axis.outputs - skipped.size(), length / double(axis.outputs) + 2,
                             axis.leaves_input() ? border : Border::exclude, rule);
  if (!axis.leaves_input()) taps.margins = {};
  return taps;
}

// A filter about a position that lies `rest / denominator` past an element.
class PlacedFilter {
 public:
  PlacedFilter(const ScaleOptions& options, const ScaleAxis& axis, double denominator)
      : length_(axis.box.stop - axis.box.start),
        outputs_(double(axis.outputs)),
        widens_(options.antialias && length_ > outputs_),
        filter_(options.method, options.cubic_a, widens_ ? outputs_ / length_ : 1),
        denominator_(denominator),
        side_(int64_t(std::ceil(filter_.radius() * stretch()))) {}

  double radius() const { return filter_.radius(); }
  double stretch() const { return widens_ ? length_ / outputs_ : 1; }

  // Taps lie strictly within the filter's radius, so many on either side of a position between two elements.
  int64_t side() const { return side_; }

  void weigh(double rest, std::vector<double>& weights) const {
    const double times = widens_ ? outputs_ : 1, unit = widens_ ? denominator_ * length_ : denominator_;
    weights.resize(2 * side_);
    for (int64_t k = 0; k < 2 * side_; ++k)
      weights[k] = (double(k + 1 - side_) * denominator_ - rest) * times / unit;
    filter_.weigh(weights);
  }

 private:
  double length_, outputs_;
  bool widens_;
  Filter filter_;
  double denominator_;
  int64_t side_;
};

AxisTaps exact_filter(const ScaleOptions& options, const ScaleAxis& axis, Range skipped) {
  const Samples samples(options.sampling, axis);
  const PlacedFilter filter(options, axis, samples.denominator());
  const auto rule = [&](int64_t row, std::vector<double>& weights) {
    const auto [whole, rest] = samples.at(output_of_row(row, skipped));
    filter.weigh(rest, weights);
    return whole + 1 - filter.side();
  };
  return boxed_taps(axis, axis.outputs - skipped.size(), 2 * double(filter.side()), options.border, rule);
}

// Positions in a fractional box are rounded, so one that should lie on an element or an edge gives its
// neighbour a sliver of weight, through which a NaN would spread. The counts stay, as formats depend on them.
void drop_slivers(const ScaleAxis& axis, AxisTaps& taps) {
  const auto [start, stop] = axis.box;
  if (start == std::floor(start) && stop == std::floor(stop)) return;
  const double error = 0x1p-50 * std::max({-start, stop, 1.0}) / std::min(axis.step(), 1.0);
  const double sliver = std::min(error, 0x1p-24 / double(taps.width));
  for (size_t i = 0; i < taps.count.size(); ++i) {
    double* const weights = &taps.weights[i * taps.width];
    double* const outside = taps.outside.empty() ? nullptr : &taps.outside[i];
    double* heaviest = std::max_element(weights, weights + taps.count[i]);
    if (outside && *outside > *heaviest) heaviest = outside;
    const auto drop = [=](double& weight) {
      if (std::fabs(weight) < sliver) *heaviest += std::exchange(weight, 0);
    };
    std::for_each(weights, weights + taps.count[i], drop);
    if (outside) drop(*outside);
  }
}

int64_t modulo(int64_t value, int64_t divisor) { return (value % divisor + divisor) % divisor; }

// The positions `(first + output * step) / denominator` of a box of whole numbers, in lowest terms.
struct Progression {
  int64_t divisor, first_rest, first_position;

  Progression(int64_t first, int64_t step, int64_t denominator, PhaseRule& rule)
      : divisor(std::gcd(step, denominator)),
        first_rest(modulo(first, divisor)),
        first_position((first - first_rest) / divisor) {
    rule.period = denominator / divisor;
    rule.step = step / divisor;
  }

  double rest_at(double phase) const { return double(first_rest) + phase * double(divisor); }
};

void add_knot(int64_t phase, PhaseRule& rule) {
  const auto place = std::lower_bound(rule.knots.begin(), rule.knots.end(), phase);
  if (0 < phase && phase < rule.period && (place == rule.knots.end() || *place != phase))
    rule.knots.insert(place, int32_t(phase));
}

int64_t area_rule(int64_t start, int64_t length, int64_t outputs, PhaseRule& rule) {
  const Progression edges(start * outputs, length, outputs, rule);
  rule.window = int32_t(ceil_div(rule.period - 1 + rule.step, rule.period));
  rule.stretch = std::max(1.0, rule.elements_per_output());
  rule.is_straight = true;
  rule.aligned_phase = double(modulo(-rule.step, rule.period));
  add_knot(int64_t(rule.aligned_phase), rule);
  rule.raw_weights = [=, window = rule.window](double phase, std::vector<double>& weights) {
    const double from = edges.rest_at(phase), to = from + double(length), element = double(outputs);
    weights.resize(window);
    for (int k = 0; k < window; ++k)
      weights[k] = std::max(0.0, std::min(to, (k + 1) * element) - std::max(from, k * element));
  };
  return edges.first_position;
}

std::optional<int64_t> sample_rule(const ScaleOptions& options, const ScaleAxis& axis, PhaseRule& rule) {
  const int64_t aligns = options.sampling == Sampling::align_corners,
                centres = options.sampling == Sampling::center;
  const int64_t length = int64_t(axis.box.stop - axis.box.start), denominator = 2 * (axis.outputs - aligns);
  const bool rounds = options.method == Method::nearest && options.sampling != Sampling::top_left;
  const int64_t first =
      int64_t(axis.box.start) * denominator + centres * (length - axis.outputs) + rounds * denominator / 2;
  const Progression samples(first, 2 * (length - aligns), denominator, rule);
  if (options.method == Method::nearest) return samples.first_position;

  const PlacedFilter filter(options, axis, double(denominator));
  rule.stretch = filter.stretch();
  if (rule.stretch == 1 && rule.period == 1 && samples.first_rest == 0) return samples.first_position;
  if (2 * filter.side() > PhaseRule::kMaxWindow) return std::nullopt;
  rule.window = int32_t(2 * filter.side());
  rule.aligned_phase = -double(samples.first_rest) / double(samples.divisor);
  rule.is_straight = options.method == Method::linear && rule.stretch == 1;
  // Where a tap lies a whole number of the filter's units from the position.
  for (int64_t units = -int64_t(filter.radius()); rule.stretch > 1 && units <= int64_t(filter.radius());
       ++units) {
    const int64_t rest = ceil_div(modulo(units * length, axis.outputs) * denominator, axis.outputs);
    add_knot(ceil_div(rest - samples.first_rest, samples.divisor), rule);
  }
  rule.raw_weights = [=](double phase, std::vector<double>& weights) {
    filter.weigh(samples.rest_at(phase), weights);
  };
  return samples.first_position + (1 - filter.side()) * rule.period;
}

ScaleOptions own_options(const ScaleSpec& spec) {
  return {spec.method, spec.antialias.value_or(false), spec.sampling.value_or(Sampling::center),
          spec.cubic_a.value_or(-0.5), spec.border.value_or(Border::exclude)};
}

AxisTaps own_taps(const ScaleSpec&, const ScaleOptions& options, int axis, const PerAxis<ScaleAxis>& axes) {
  return exact_taps(options, axes[axis]);
}

}  // namespace

AxisTaps exact_taps(const ScaleOptions& options, const ScaleAxis& axis, Range skipped) {
  AxisTaps taps = options.method == Method::nearest ? exact_nearest(options, axis)
                  : options.method == Method::area  ? exact_area(axis, options.border, skipped)
                                                    : exact_filter(options, axis, skipped);
  drop_slivers(axis, taps);
  taps.grid = exact_grid(options, axis);
  return taps;
}

SampleGrid exact_grid(const ScaleOptions& options, const ScaleAxis& axis) {
  const auto [start, stop] = axis.box;
  if (options.sampling == Sampling::align_corners && axis.outputs > 1)
    return {start, (stop - start - 1) / double(axis.outputs - 1)};
  return options.sampling == Sampling::center ? SampleGrid::centred(start, axis.step())
                                              : SampleGrid{start, axis.step()};
}

std::optional<int64_t> exact_rule(const ScaleOptions& options, const ScaleAxis& axis, PhaseRule& rule) {
  const int64_t start = int64_t(axis.box.start), length = int64_t(axis.box.stop) - start;
  const bool is_whole = double(start) == axis.box.start && double(start + length) == axis.box.stop;
  // Steeper cubics have larger sums than a signal's format and rounding allow for.
  if (!is_whole || std::fabs(options.cubic_a) > 1 || std::min(length, axis.outputs) < 2 ||
      axis.outputs > PhaseRule::kMaxPeriod || axis.step() > PhaseRule::kMaxWindow)
    return std::nullopt;
  if (options.method == Method::area) return area_rule(start, length, axis.outputs, rule);
  return sample_rule(options, axis, rule);
}

double rounded_size(double size, double factor) { return std::max(1.0, std::floor(size * factor + 0.5)); }

const ScaleRules kOwnRules = {own_options, rounded_size, own_taps};

}  // namespace pyacl
