#include "plan/scale/taps.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace pyacl {
namespace {

constexpr double kPi = 3.14159265358979323846;
constexpr double kMaxTableBytes = 0x1p31;

// The limit of an output's sum of |weight|. It leaves three passes room in fixed point.
constexpr double kMaxGain = 64;

double keys_cubic(double x, double a) {
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

// The cubic B-spline that passes through 1 at 0, and through 0 at every other whole number. Its coefficients
// are the response of SciPy's prefilter, which decays by 2 - sqrt(3) from one to the next.
double cardinal_spline(double x) {
  static const auto coefficients = [] {
    std::array<double, 40> found{std::sqrt(3.0)};
    for (size_t i = 1; i < found.size(); ++i) found[i] = found[i - 1] * (std::sqrt(3.0) - 2);
    return found;
  }();
  const auto whole = size_t(x);
  const double t = x - double(whole), u = 1 - t;
  if (t == 0) return whole == 0;
  return (coefficients[whole == 0 ? 1 : whole - 1] * u * u * u +
          coefficients[whole] * (4 - 3 * t * t * (1 + u)) +
          coefficients[whole + 1] * (4 - 3 * u * u * (1 + t)) + coefficients[whole + 2] * t * t * t) /
         6;
}

// Pairwise, so that the error does not grow with the number of taps.
double sum_of(const double* begin, const double* end) {
  if (end - begin <= 256) return std::accumulate(begin, end, 0.0);
  const double* middle = begin + (end - begin) / 2;
  return sum_of(begin, middle) + sum_of(middle, end);
}

// The weights of the positions from `start` on.
struct Span {
  int64_t start, count;
  double* weights;

  int64_t stop() const { return start + count; }

  void drop_front(int64_t taps) { start += taps, weights += taps, count -= taps; }

  void trim_zeros() {
    while (count > 0 && weights[0] == 0) drop_front(1);
    while (count > 0 && weights[count - 1] == 0) --count;
  }

  // Keeps the positions in 0..size, and returns the weight of the rest.
  double keep_inside(int64_t size) {
    const int64_t before = std::clamp<int64_t>(-start, 0, count);
    const int64_t after = std::clamp<int64_t>(stop() - size, 0, count - before);
    const double dropped =
        sum_of(weights, weights + before) + sum_of(weights + count - after, weights + count);
    drop_front(before);
    count -= after;
    return dropped;
  }

  void normalise(int64_t output) {
    const double sum = sum_of(weights, weights + count);
    double gain = 0;
    for (int64_t k = 0; k < count; ++k) gain += std::fabs(weights[k] /= sum);
    if (!(gain <= kMaxGain))
      fail<ValueError>("the weights of output ", output,
                       " all but cancel, so they cannot sum to 1; use another cubic_a or border");
  }
};

// Adds the weights of a span that leaves the array to those of the elements that the border repeats.
void fold_repeats(Span span, Border border, int64_t output, AxisTaps& taps) {
  const int64_t size = taps.size;
  int64_t first = size, last = 0;
  if (border == Border::wrap && span.count < size) {
    first = source_index(span.start, size, border);
    last = first + span.count - 1;
    taps.wraps |= last >= size;
  } else {
    for (int64_t position = span.start; position < span.stop(); ++position) {
      const int64_t index = source_index(position, size, border);
      first = std::min(first, index);
      last = std::max(last, index);
    }
  }
  double* weights = &taps.weights[output * taps.width];
  if (border == Border::replicate) {  // any number of taps may land on an end
    Span before = span, after = span;
    before.count = std::clamp<int64_t>(-span.start, 0, span.count);
    after.drop_front(std::clamp<int64_t>(size - span.start, 0, span.count));
    weights[0] += sum_of(before.weights, before.weights + before.count);
    weights[last - first] += sum_of(after.weights, after.weights + after.count);
    span.keep_inside(size);
  }
  for (int64_t k = 0; k < span.count; ++k) {
    const int64_t tap = source_index(span.start + k, size, border) - first;
    weights[tap < 0 ? tap + size : tap] += span.weights[k];
  }
  if (first == last) weights[0] = 1;
  taps.first[output] = int32_t(first);
  taps.count[output] = int32_t(last - first + 1);
}

void set_output(Span span, Border border, int64_t output, AxisTaps& taps) {
  span.trim_zeros();
  const bool leaves = span.start < 0 || span.stop() > taps.size;
  if (leaves) {
    taps.margins.before = std::max(taps.margins.before, -span.start);
    taps.margins.after = std::max(taps.margins.after, span.stop() - taps.size);
    if (border == Border::exclude) span.keep_inside(taps.size);
  }
  span.normalise(output);
  if (leaves && repeats_input(border)) return fold_repeats(span, border, output, taps);
  if (leaves && border == Border::constant) {
    taps.outside.resize(taps.outputs);
    taps.outside[output] = span.keep_inside(taps.size);
  }
  double* weights = &taps.weights[output * taps.width];
  for (int64_t k = 0; k < span.count; ++k) weights[k] = span.weights[k];
  // With nothing left to weigh, the output is the constant, or else the closest element.
  if (span.count == 0 && !(leaves && border == Border::constant)) weights[0] = 1;
  taps.first[output] = int32_t(std::clamp<int64_t>(span.start, 0, taps.size - 1));
  taps.count[output] = int32_t(std::max<int64_t>(span.count, 1));
}

// Narrows the rows of the weights to the most taps that any has.
void trim_width(AxisTaps& taps) {
  const int64_t old = std::exchange(taps.width, *std::max_element(taps.count.begin(), taps.count.end()));
  for (int64_t i = 1; i < taps.outputs && taps.width < old; ++i)
    for (int32_t k = 0; k < taps.width; ++k) taps.weights[i * taps.width + k] = taps.weights[i * old + k];
  taps.weights.resize(taps.outputs * taps.width);
}

// Rounded positions give a neighbour a sliver of weight where they should lie on an element or an edge, and a
// NaN would spread through that. The counts stay, as formats depend on them.
void drop_slivers(const AxisRule& rule, AxisTaps& taps) {
  const double sliver = std::min(rule.sliver, 0x1p-24 / double(taps.width));
  for (int64_t i = 0; i < taps.outputs; ++i) {
    double* const weights = &taps.weights[i * taps.width];
    double* const outside = taps.outside.empty() ? nullptr : &taps.outside[i];
    double* heaviest = std::max_element(weights, weights + taps.count[i]);
    if (outside && *outside > *heaviest) heaviest = outside;
    const auto is_solid = [=](double weight) { return std::fabs(weight) >= sliver; };
    const auto solid =
        std::count_if(weights, weights + taps.count[i], is_solid) + is_solid(taps.outside_of(i));
    if (rule.interpolates && solid > 1) continue;
    const auto drop = [=](double& weight) {
      if (!is_solid(weight)) *heaviest += std::exchange(weight, 0);
    };
    std::for_each(weights, weights + taps.count[i], drop);
    if (outside) drop(*outside);
  }
}

}  // namespace

Filter::Filter(Method method, double cubic_a, double spacing, int lobes)
    : method_(method),
      cubic_a_(cubic_a),
      spacing_(spacing),
      radius_(method == Method::linear  ? 1
              : method == Method::cubic ? 2
                                        : lobes) {}

void Filter::weigh(std::vector<double>& taps) const {
  if (method_ == Method::linear) {
    for (double& tap : taps) tap = std::max(0.0, 1 - std::fabs(tap));
  } else if (method_ == Method::cubic) {
    for (double& tap : taps) tap = keys_cubic(std::fabs(tap), cubic_a_);
  } else if (method_ == Method::spline) {
    for (double& tap : taps) tap = std::fabs(tap) < radius_ ? cardinal_spline(std::fabs(tap)) : 0;
  } else if (!taps.empty()) {
    weigh_lanczos(taps);
  }
}

// Sines are most of a plan's cost. So only the tap nearest to the centre takes one, and the others
// turn its angle by whole taps.
void Filter::weigh_lanczos(std::vector<double>& taps) const {
  const auto angle = [this](double x) {
    return Angle{std::sin(x * kPi / radius_), std::cos(x * kPi / radius_)};
  };
  const int64_t count = int64_t(taps.size());
  const int64_t centre = std::clamp<int64_t>(int64_t(0.5 - taps[0] / spacing_), 0, count - 1);
  while (double(turns_.size()) < radius_ / spacing_ + 2)
    turns_.push_back(angle(double(turns_.size()) * spacing_));
  const Angle anchor = angle(taps[centre]);
  for (int64_t k = 0; k < count; ++k) {
    const double x = taps[k];
    if (std::fabs(x) >= radius_ || x == double(int(x))) {
      taps[k] = x == 0;
      continue;
    }
    const Angle turn = turns_[std::abs(k - centre)];
    const double turn_sin = k < centre ? -turn.sin : turn.sin;
    const double sin = anchor.sin * turn.cos + anchor.cos * turn_sin;
    const double cos = anchor.cos * turn.cos - anchor.sin * turn_sin;
    const double sin_pi_x = radius_ == 3 ? sin * (3 - 4 * sin * sin) : 4 * sin * cos * (1 - 2 * sin * sin);
    taps[k] = radius_ * sin_pi_x * sin / (kPi * kPi * x * x);
  }
}

void check_table(double bytes, int64_t size, int64_t outputs) {
  if (bytes > kMaxTableBytes)
    fail<MemoryError>("scaling an axis of ", size, " to size ", outputs, " needs ", int64_t(bytes / 0x1p20),
                      " MiB of tables; at most ", int64_t(kMaxTableBytes / 0x1p20), " are allowed");
}

Range normalise_weights(std::vector<double>& weights) {
  Span span{0, int64_t(weights.size()), weights.data()};
  span.trim_zeros();
  span.normalise(0);
  return {span.start, span.stop()};
}

void fold_into(Range kept, AxisTaps& taps) {
  const auto folded = [=](int64_t position) { return std::clamp(position, kept.begin, kept.end - 1); };
  for (int64_t i = 0; i < taps.outputs; ++i) {
    const int64_t first = std::exchange(taps.first[i], int32_t(folded(taps.first[i])));
    if (taps.count.empty()) continue;
    double* const weights = &taps.weights[i * taps.width];
    for (int64_t k = 0; k < taps.count[i]; ++k) {
      const double weight = std::exchange(weights[k], 0);
      weights[folded(first + k) - taps.first[i]] += weight;
    }
    taps.count[i] = int32_t(folded(first + taps.count[i] - 1) - taps.first[i] + 1);
    if (taps.count[i] == 1) weights[0] = 1;
  }
  if (!taps.count.empty()) trim_width(taps);
}

void tabulate(const AxisRule& rule, Range outputs, int64_t first_input, AxisTaps& table,
              std::vector<double>& weights) {
  const double width = std::min(std::ceil(rule.reach), double(table.size));
  // Weights as float64 and as int32, `first` and `count`, and one output's weights and angles.
  check_table(double(outputs.size()) * (12 * width + 8) + 24 * rule.reach, table.size, outputs.size());
  table.outputs = outputs.size();
  table.width = int32_t(width);
  table.first.resize(table.outputs);
  table.count.resize(table.outputs);
  table.weights.assign(table.outputs * table.width, 0);
  table.outside.clear();
  for (int64_t i = 0; i < table.outputs; ++i) {
    const int64_t start = rule.taps(outputs.begin + i, weights) - first_input;
    set_output({start, int64_t(weights.size()), weights.data()}, rule.border, i, table);
    const double total = rule.total ? rule.total(outputs.begin + i) : 1;
    for (int64_t k = 0; total != 1 && k < table.width; ++k) table.weights[i * table.width + k] *= total;
  }
  trim_width(table);
  if (rule.sliver > 0) drop_slivers(rule, table);
}

}  // namespace pyacl
