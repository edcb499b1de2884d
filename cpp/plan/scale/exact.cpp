// pyacl's own sampling. Positions are kept as fractions, so ties and zero weights are exact.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "plan/scale/signal.h"

namespace pyacl {
namespace {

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

  void describe(ExactRule& rule) const {
    rule.denominator = denominator_, rule.whole_start = whole_start_, rule.whole_length = whole_length_;
    rule.start_rest = start_rest_, rule.length_rest = length_rest_;
  }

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

  void describe(ExactRule& rule) const {
    grid_.describe(rule);
    rule.centred = centred_, rule.offset = -centred_ * outputs_;
  }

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

PlainRule plain_rule(const ScaleOptions& options, const ScaleAxis& axis) {
  PlainRule plain{options.method, exact_numbers(options, axis)};
  plain.rounds = options.sampling != Sampling::top_left, plain.lobes = options.lobes;
  return plain;
}

AxisTaps exact_nearest(const ScaleOptions& options, const ScaleAxis& axis) {
  const bool rounds = options.sampling != Sampling::top_left;
  // Only rounding takes a position past an edge that the box does not cross.
  const int64_t lowest = axis.box.start < 0 ? INT64_MIN : 0,
                highest = axis.box.stop > double(axis.size) ? INT64_MAX : axis.size - 1;
  const auto pick = [=, samples = Samples(options.sampling, axis)](int64_t output) {
    const auto [whole, rest] = samples.at(output);
    return std::clamp(whole + (rounds && 2 * rest >= samples.denominator()), lowest, highest);
  };
  if (axis.outputs > kMostCachedPicks) {
    if (auto taps = signal_picks(axis, located_rule(axis.step(), 1, locating(0, pick)), options.border,
                                 plain_rule(options, axis)))
      return std::move(*taps);
  }
  const auto checked_pick = [&](int64_t output) {
    const int64_t position = pick(output);
    if (options.border == Border::exclude && (position < 0 || position >= axis.size))
      refuse_outside(axis, output);
    return position;
  };
  return nearest_taps(axis, locating(0, checked_pick), options.border);
}

bool has_whole_box(const ScaleAxis& axis) {
  return axis.box.start == std::floor(axis.box.start) && axis.box.stop == std::floor(axis.box.stop);
}

bool widens_filter(const ScaleOptions& options, const ScaleAxis& axis) {
  return options.antialias && options.method != Method::area && axis.step() > 1;
}

double sliver_weight(const ScaleOptions& options, const ScaleAxis& axis) {
  if (has_whole_box(axis)) return 0;
  const double error = 0x1p-50 * std::max({-axis.box.start, axis.box.stop, 1.0}), step = axis.step();
  // A widened filter is both lower and less steep, and its true tails must stay.
  return error / (widens_filter(options, axis) ? step * step : std::min(step, 1.0));
}

// weighted_taps, with what a fractional box needs, and the checks of one that leaves the input.
AxisTaps boxed_taps(const ScaleOptions& options, const ScaleAxis& axis, AxisRule rule) {
  rule.sliver = sliver_weight(options, axis);
  rule.interpolates = options.method != Method::area && !widens_filter(options, axis);
  if (axis.signal) rule.plain = plain_rule(options, axis);
  // Taps outside take no room, but they take time.
  if (axis.leaves_input() && axis.step() * double(axis.outputs) > 3 * double(axis.size))
    check_table(double(axis.outputs) * rule.reach, axis.size, axis.outputs);
  if (axis.leaves_input() && rule.border == Border::exclude) {
    rule.taps = [=, taps = std::move(rule.taps)](int64_t output, std::vector<double>& weights) {
      const int64_t start = taps(output, weights);
      const auto at = [&](int64_t index) {
        return weights.begin() + std::clamp<int64_t>(index - start, 0, weights.size());
      };
      if (std::all_of(at(0), at(axis.size), [](double weight) { return weight == 0; }))
        refuse_outside(axis, output);
      return start;
    };
  }
  return weighted_taps(axis, std::move(rule));
}

Grid edges_of(const ScaleAxis& axis) {
  return {axis.box.start, axis.box.stop - axis.box.start, axis.outputs};
}

AxisTaps exact_area(const ScaleOptions& options, const ScaleAxis& axis, std::optional<Polyphase> phases) {
  const Grid edges = edges_of(axis);
  const auto weigh = [=](int64_t output, std::vector<double>& weights) {
    const Grid::Position from = edges.at(output), to = edges.at(output + 1);
    weights.assign(std::max<int64_t>(0, to.whole - from.whole) + 1, edges.denominator());
    if (weights.size() > 1) {
      weights.front() -= from.rest;
      weights.back() = to.rest;
    }
    return from.whole;
  };
  // From a box inside the array, only rounding could reach a border.
  AxisRule rule{weigh, axis.step() + 2, axis.leaves_input() ? options.border : Border::exclude};
  rule.phases = std::move(phases);
  AxisTaps taps = boxed_taps(options, axis, std::move(rule));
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
        filter_(options.method, options.cubic_a, widens_ ? outputs_ / length_ : 1, options.lobes),
        denominator_(denominator),
        side_(int64_t(std::ceil(filter_.radius() * stretch()))) {}

  const Filter& filter() const { return filter_; }
  double radius() const { return filter_.radius(); }
  double stretch() const { return widens_ ? length_ / outputs_ : 1; }

  // Taps lie strictly within the filter's radius, so many on either side of a position between two elements.
  int64_t side() const { return side_; }

  double times() const { return widens_ ? outputs_ : 1; }
  double unit() const { return widens_ ? denominator_ * length_ : denominator_; }

  void weigh(double rest, std::vector<double>& weights) const {
    const double times = this->times(), unit = this->unit();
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

AxisTaps exact_filter(const ScaleOptions& options, const ScaleAxis& axis, std::optional<Polyphase> phases) {
  const Samples samples(options.sampling, axis);
  const PlacedFilter filter(options, axis, samples.denominator());
  const auto weigh = [=](int64_t output, std::vector<double>& weights) {
    const auto [whole, rest] = samples.at(output);
    filter.weigh(rest, weights);
    return whole + 1 - filter.side();
  };
  AxisRule rule{weigh, 2 * double(filter.side()), options.border};
  rule.phases = std::move(phases);
  return boxed_taps(options, axis, std::move(rule));
}

int64_t modulo(int64_t value, int64_t divisor) { return (value % divisor + divisor) % divisor; }

// The positions `(first + output * step) / denominator` of a box of whole numbers, in lowest terms.
struct Progression {
  int64_t divisor, first_rest;

  Progression(int64_t first, int64_t step, int64_t denominator, Polyphase& rule)
      : divisor(std::gcd(step, denominator)), first_rest(modulo(first, divisor)) {
    rule.first_position = (first - first_rest) / divisor;
    rule.period = denominator / divisor;
    rule.step = step / divisor;
  }

  double rest_at(double phase) const { return double(first_rest) + phase * double(divisor); }
};

Polyphase area_rule(int64_t start, int64_t length, int64_t outputs) {
  Polyphase rule;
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
  return rule;
}

std::optional<Polyphase> sample_rule(const ScaleOptions& options, const ScaleAxis& axis) {
  Polyphase rule;
  const int64_t aligns = options.sampling == Sampling::align_corners,
                centres = options.sampling == Sampling::center;
  const int64_t length = int64_t(axis.box.stop - axis.box.start), denominator = 2 * (axis.outputs - aligns);
  const bool rounds = options.method == Method::nearest && options.sampling != Sampling::top_left;
  const int64_t first =
      int64_t(axis.box.start) * denominator + centres * (length - axis.outputs) + rounds * denominator / 2;
  const Progression samples(first, 2 * (length - aligns), denominator, rule);
  if (options.method == Method::nearest) return rule;

  const PlacedFilter filter(options, axis, double(denominator));
  rule.stretch = filter.stretch();
  if (rule.stretch == 1 && rule.period == 1 && samples.first_rest == 0) return rule;
  if (2 * filter.side() > Polyphase::kMaxWindow) return std::nullopt;
  rule.window = int32_t(2 * filter.side());
  rule.is_symmetric = filter.side() <= WeightCurves::kMaxSingleSide;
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
  rule.first_position += (1 - filter.side()) * rule.period;
  return rule;
}

// A fractional box has no short period. Its positions are counted in fixed point, which float64 cannot outdo.
Polyphase fractional_rule(const ScaleOptions& options, const ScaleAxis& axis) {
  constexpr int kBits = 92;
  const auto fixed = [](double value) { return __int128(std::ldexp(value, kBits)); };
  const bool is_area = options.method == Method::area;
  const int aligns = !is_area && options.sampling == Sampling::align_corners;
  const __int128 step = fixed(axis.box.stop - axis.box.start - aligns) / (axis.outputs - aligns);
  // A position that is a sliver short of an element lies on it.
  const double sliver = 0x1p-50 * std::max(-axis.box.start, axis.box.stop);
  const __int128 origin = fixed(axis.box.start) + fixed(sliver) +
                          (!is_area && options.sampling == Sampling::center ? step / 2 - fixed(0.5) : 0);
  const Filter filter = PlacedFilter(options, axis, 1).filter();
  const int64_t before = is_area ? 0 : side_of(filter) - 1;
  const auto locate = [=](int64_t first, int64_t count, int64_t* starts, double* fractions) {
    __int128 position = origin + first * step;
    for (int64_t i = 0; i < count; ++i, position += step) {
      const double fraction = double(int64_t(uint64_t(position >> (kBits - 64)) >> 11)) * 0x1p-53 - sliver;
      starts[i] = int64_t(position >> kBits) - before;
      fractions[i] = fraction < sliver ? 0 : fraction;
    }
  };
  Polyphase rule = located_rule(std::ldexp(double(step), -kBits), 0, locate);
  is_area ? weigh_by_area(rule, axis.step()) : weigh_by_filter(rule, filter);
  return rule;
}

// The same taps as the table's, if they are a signal's and within Polyphase's limits.
std::optional<Polyphase> exact_rule(const ScaleOptions& options, const ScaleAxis& axis) {
  const auto [start, stop] = axis.box;
  // Steeper cubics have larger sums than a signal's format and rounding allow for.
  if (!axis.signal || std::fabs(options.cubic_a) > 1 || stop - start < 2 || axis.outputs < 2 ||
      axis.outputs > Polyphase::kMaxPeriod || axis.step() > Polyphase::kMaxWindow ||
      start < -double(axis.size) || stop > 2 * double(axis.size))
    return std::nullopt;
  if (!has_whole_box(axis))
    return options.method == Method::nearest ? std::nullopt : std::optional(fractional_rule(options, axis));
  return options.method == Method::area ? area_rule(int64_t(start), int64_t(stop - start), axis.outputs)
                                        : sample_rule(options, axis);
}

// What a spline's further taps weigh together is well under the accuracy that its result is promised.
int spline_lobes(DType input, DType output) {
  const int size = size_of(output);
  if (is_float(output)) return size == 8 ? 18 : 11;
  return size == 1 && size_of(input) == 1 ? 7 : size <= 2 && size_of(input) <= 2 ? 12 : size == 8 ? 26 : 20;
}

ScaleOptions own_options(const ScaleSpec& spec) {
  const bool is_spline = spec.method == Method::spline;
  ScaleOptions options{spec.method, spec.antialias.value_or(false), spec.sampling.value_or(Sampling::center),
                       spec.cubic_a.value_or(-0.5), is_spline ? Border::replicate : Border::exclude};
  if (is_spline) options.lobes = spline_lobes(spec.input.dtype, spec.dtype.value_or(spec.input.dtype));
  if (spec.method == Method::label) options.method = Method::linear;
  if (spec.method == Method::majority) options.method = Method::area;
  return options;
}

AxisTaps own_taps(const ScaleSpec&, const ScaleOptions& options, int axis, const PerAxis<ScaleAxis>& axes) {
  return exact_taps(options, axes[axis]);
}

}  // namespace

AxisTaps exact_taps(const ScaleOptions& options, const ScaleAxis& axis) {
  std::optional<Polyphase> phases = exact_rule(options, axis);
  std::optional<AxisTaps> taps;
  if (phases && phases->window == 1)
    taps = signal_picks(axis, *std::exchange(phases, std::nullopt), options.border);
  if (!taps) {
    taps = options.method == Method::nearest ? exact_nearest(options, axis)
           : options.method == Method::area  ? exact_area(options, axis, std::move(phases))
                                             : exact_filter(options, axis, std::move(phases));
  }
  taps->grid = exact_grid(options, axis);
  return std::move(*taps);
}

ExactRule exact_numbers(const ScaleOptions& options, const ScaleAxis& axis) {
  ExactRule rule{};
  rule.cubic_a = options.cubic_a;
  rule.sliver = sliver_weight(options, axis);
  if (options.method == Method::area) return edges_of(axis).describe(rule), rule;
  const Samples samples(options.sampling, axis);
  const PlacedFilter filter(options, axis, samples.denominator());
  samples.describe(rule);
  rule.side = filter.side(), rule.times = filter.times(), rule.unit = filter.unit();
  return rule;
}

SampleGrid exact_grid(const ScaleOptions& options, const ScaleAxis& axis) {
  const auto [start, stop] = axis.box;
  if (options.sampling == Sampling::align_corners && axis.outputs > 1)
    return {start, (stop - start - 1) / double(axis.outputs - 1)};
  return options.sampling == Sampling::center ? SampleGrid::centred(start, axis.step())
                                              : SampleGrid{start, axis.step()};
}

double rounded_size(double size, double factor) { return std::max(1.0, std::floor(size * factor + 0.5)); }

const ScaleRules kOwnRules = {own_options, rounded_size, own_taps};

}  // namespace pyacl
