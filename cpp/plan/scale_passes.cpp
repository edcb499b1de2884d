#include "plan/scale_passes.h"

#include <algorithm>
#include <cmath>

namespace pyacl {
namespace {

bool is_identity(const AxisTaps& taps) {
  if (taps.size != taps.outputs || !only_picks(taps)) return false;
  for (int64_t i = 0; i < taps.outputs; ++i)
    if (taps.first[i] != i) return false;
  return true;
}

double border_level(const ScalePlan& plan) {
  return plan.border_value + (plan.input.dtype == DType::i8 ? 128 : 0);
}

int64_t nearest_integer(double value) { return int64_t(value + std::copysign(0.5, value)); }

// What rounding did to an axis's weights, at the worst output.
struct Rounded {
  double drift = 0;  // the sum of |rounded - exact|
  double gain = 0;   // the sum of |rounded|
};

// Rounds running sums, so that each output's weights sum to exactly 1 and none is a whole unit off.
Rounded round_weights(const AxisTaps& taps, int bits, double border, ScalePass& pass) {
  const double one = std::ldexp(1, bits);
  pass.weights.assign(taps.weights.size(), 0);
  pass.bias.assign(taps.outside.size(), 0);
  Rounded worst;
  for (int64_t i = 0; i < taps.outputs; ++i) {
    double exact = 0, drift = 0;
    int64_t total = 0, gain = 0;
    const auto take = [&](double weight) {
      exact += weight * one;
      const int64_t rounded = nearest_integer(exact) - total;
      total += rounded;
      gain += std::abs(rounded);
      drift += std::fabs(double(rounded) - weight * one);
      return rounded;
    };
    for (int64_t k = i * taps.width; k < i * taps.width + taps.count[i]; ++k)
      pass.weights[k] = int32_t(take(taps.weights[k]));
    if (!taps.outside.empty()) pass.bias[i] = take(taps.outside[i]) * int64_t(border);
    worst = {std::max(worst.drift, drift / one), std::max(worst.gain, double(gain) / one)};
  }
  return worst;
}

// Gives the passes weights of `bits` and results with `fraction_bits`. Returns a bound on the error in
// levels before the last rounding.
double set_format(ScalePlan& plan, int bits, int fraction_bits) {
  const bool requantizes = plan.requant.changes_values();
  double error = 0, reach = 127.5;  // exact values lie within `reach` of the middle level
  int held_bits = 0;
  for (ScalePass& pass : plan.passes) {
    const bool stores = &pass == &plan.passes.back() && !requantizes;
    const Rounded rounded =
        round_weights(plan.axes[pass.axis], bits, std::ldexp(border_level(plan), held_bits), pass);
    // The weights' errors sum to 0, so only the distance from the middle level counts.
    error = error * rounded.gain + reach * rounded.drift + (stores ? 0 : std::ldexp(0.5, -fraction_bits));
    reach *= rounded.gain + rounded.drift;
    pass.shift = bits + held_bits - (stores ? 0 : fraction_bits);
    pass.clips = stores;
    pass.needs_64_bits = std::ldexp(129 + reach + error, bits + held_bits) >= 0x1p31;
    held_bits = stores ? 0 : fraction_bits;
  }
  plan.fraction_bits = held_bits;
  return error * plan.requant.ratio;
}

void set_exact_formats(ScalePlan& plan) {
  if (set_format(plan, 14, 6) < 0.49) return;
  double reach = 128, heaviest = 1;
  for (const ScalePass& pass : plan.passes) {
    ScalePass unused;
    const double gain = round_weights(plan.axes[pass.axis], 20, 0, unused).gain;
    reach *= gain;
    heaviest = std::max(heaviest, gain);
  }
  const int bits = 29 - std::ilogb(heaviest);
  set_format(plan, bits, std::min(bits, 29 - std::ilogb(129 + reach)));
}

// Weights of 22 bits, rounded one by one, and bytes between the passes.
void set_pillow_formats(ScalePlan& plan) {
  for (ScalePass& pass : plan.passes) {
    const std::vector<double>& weights = plan.axes[pass.axis].weights;
    pass.weights.resize(weights.size());
    for (size_t k = 0; k < weights.size(); ++k)
      pass.weights[k] = int32_t(nearest_integer(weights[k] * 0x1p22));
    pass.shift = 22;
    pass.clips = true;
  }
}

}  // namespace

bool only_picks(const AxisTaps& taps) { return taps.width == 1 && taps.outside.empty(); }

void plan_passes(ScalePlan& plan, Like like) {
  const bool shrinks = plan.axes[kHeight].outputs < plan.axes[kHeight].size;
  const bool height_first = shrinks && like != Like::pillow && like != Like::torch;
  for (int axis : {height_first ? kHeight : kWidth, height_first ? kWidth : kHeight, kDepth})
    if (!is_identity(plan.axes[axis])) plan.passes.emplace_back().axis = axis;
  if (plan.arithmetic != Arithmetic::fixed) return;
  if ((like == Like::pillow || like == Like::torch) && !plan.requant.changes_values())
    return set_pillow_formats(plan);
  set_exact_formats(plan);
}

}  // namespace pyacl
