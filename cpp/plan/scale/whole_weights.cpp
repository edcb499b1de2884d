#include "plan/scale/whole_weights.h"

#include <cmath>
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

}  // namespace

std::optional<AxisWeights> whole_weights(const ScalePlan& plan, double most) {
  AxisWeights whole;
  for (int axis : {kDepth, kHeight, kWidth}) {
    const AxisTaps& taps = plan.axes[axis];
    double largest = 1;
    for (auto row = taps.weights.begin(); row != taps.weights.end(); row += taps.width) {
      double denominator = 1;
      for (int k = 0; k < taps.width; ++k) {
        denominator *= denominator_of(row[k] * denominator, most);
        if (denominator > most) return std::nullopt;
      }
      for (int k = 0; k < taps.width; ++k) whole[axis].push_back(double(int64_t(row[k] * denominator + 0.5)));
      largest = std::max(largest, denominator);
    }
    most /= largest;
  }
  return whole;
}

}  // namespace pyacl
