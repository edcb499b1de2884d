#include "plan/scale/whole_weights.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace pyacl {
namespace {

bool is_whole(double value) {
  constexpr double kRoundingError = 1e-10;
  return value == 0 || (value > 0.5 && std::fabs(value - double(int64_t(value + 0.5))) < kRoundingError);
}

// By continued fractions. It is past `most` if there is none up to that.
double denominator_of(double value, double most) {
  double before = 0, denominator = 1;
  for (double rest = value; denominator <= most && !is_whole(value * denominator);) {
    if (rest == std::floor(rest)) return INFINITY;
    rest = 1 / (rest - std::floor(rest));
    before = std::exchange(denominator, std::floor(rest) * denominator + before);
  }
  return denominator;
}

// Of `count` weights and one more. It is past `most` if there is none up to that.
double common_denominator(const double* weights, int count, double other, double most) {
  double denominator = denominator_of(other, most);
  for (int k = 0; k < count && denominator <= most; ++k)
    denominator *= denominator_of(weights[k] * denominator, most);
  return denominator;
}

}  // namespace

std::optional<AxisWeights> whole_weights(const ScalePlan& plan, double most) {
  AxisWeights whole;
  for (int axis : {kDepth, kHeight, kWidth}) {
    const AxisTaps& taps = plan.axes[axis];
    double largest = 1;
    for (auto row = taps.weights.begin(); row != taps.weights.end(); row += taps.width) {
      const double denominator = common_denominator(&*row, taps.width, 0, most);
      if (denominator > most) return std::nullopt;
      for (int k = 0; k < taps.width; ++k) whole[axis].push_back(double(int64_t(row[k] * denominator + 0.5)));
      largest = std::max(largest, denominator);
    }
    most /= largest;
  }
  return whole;
}

void count_in_votes(ScalePlan& plan) {
  const auto weighs = [](const AxisTaps& taps) { return taps.width > 1 || !taps.outside.empty(); };
  const auto axes = int(std::count_if(plan.axes.begin(), plan.axes.end(), weighs));
  const double finest = std::ldexp(1, std::min(60 / std::max(axes, 1), 40)), most = std::min(finest, 0x1p22);
  plan.most_votes = 1;
  for (AxisTaps& taps : plan.axes) {
    double largest = 1;
    for (int64_t i = 0; i < taps.outputs; ++i) {
      double* const weights = &taps.weights[i * taps.width];
      double unit = common_denominator(weights, taps.count[i], taps.outside_of(i), most), sum = 0;
      if (unit > most) unit = finest;
      for (int k = 0; k < taps.count[i]; ++k) sum += weights[k] = std::nearbyint(weights[k] * unit);
      if (!taps.outside.empty()) sum += taps.outside[i] = std::nearbyint(taps.outside[i] * unit);
      largest = std::max(largest, sum);
    }
    plan.most_votes *= largest;
  }
}

void share_votes(AxisTaps& taps) {
  for (int64_t i = 0; i < taps.outputs; ++i) {
    double* const weights = &taps.weights[i * taps.width];
    const double sum = std::accumulate(weights, weights + taps.count[i], taps.outside_of(i));
    for (int k = 0; k < taps.count[i]; ++k) weights[k] /= sum;
    if (!taps.outside.empty()) taps.outside[i] /= sum;
  }
}

}  // namespace pyacl
