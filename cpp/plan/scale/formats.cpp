// The fixed-point formats of an 8-bit scale: the cheapest whose error is provably under half a level.
#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/picture.h"
#include "plan/scale/passes.h"
#include "plan/scale/signal.h"

namespace pyacl {
namespace {

// In levels, before the last rounding. The rest of the half is for float32's error in requantizing.
constexpr double kErrorBudget = 0.48;
constexpr int kMiddle = 128;  // between passes, levels are kept as their distance from this one

double power_of_two(int exponent) { return double(int64_t{1} << exponent); }
int64_t round_half_away(double value) { return int64_t(value + std::copysign(0.5, value)); }

// The extremes of an axis's weights.
struct Extremes {
  double weight = 0;  // the largest magnitude
  double pair = 0;    // the largest sum of two neighbours
  double gain = 0;    // the largest sum of an output's magnitudes, the border's included
  int64_t width = 0;  // the most taps of an output

  Extremes() = default;
  explicit Extremes(const AxisTaps& taps) { add(taps); }

  void add(const AxisTaps& taps) {
    for (size_t i = 0; i < taps.count.size(); ++i)
      add(&taps.weights[i * taps.width], taps.count[i], taps.outside.empty() ? 0 : taps.outside[i]);
  }

  void add(const double* weights, int64_t count, double outside) {
    double sum = std::fabs(outside), previous = 0, most = 0, both = 0;
    for (int64_t k = 0; k < count; ++k) {
      sum += std::fabs(weights[k]);
      most = std::max(most, std::fabs(weights[k]));
      both = std::max(both, std::exchange(previous, weights[k]) + weights[k]);
    }
    weight = std::max(weight, most);
    pair = std::max(pair, both);
    gain = std::max(gain, sum);
    width = std::max(width, count);
  }

  // The most fraction bits, up to `limit`, with which each weight fits an int16.
  int int16_bits(int limit) const { return std::min(limit, 14 - std::ilogb(weight * 1.0001 + 0x1p-20)); }
};

// From the fastest to the most precise.
enum class Precision {
  products16,  // a first pass of 12 or 13 bits, then products that are rounded to 16 bits
  first13,     // the same first pass, then exact sums of int16 weights
  weights16,   // int16 weights throughout
  weights22,
  sums64,  // whatever weights 64-bit sums allow
};

// Gives the passes their formats in turn, and follows the error through them.
class Formatter {
 public:
  Formatter(const ScalePlan& plan, Precision precision) : plan_(plan), precision_(precision) {}

  void add(ScalePass& pass, const Extremes& extremes, const AxisTaps& taps) {
    const bool is_first = pass.axis == plan_.passes.front().axis,
               is_last = pass.axis == plan_.passes.back().axis;
    const auto [bits, most_fraction, product_shift] = choose(extremes, is_first);
    const int sum_bits = bits + held_ - product_shift;
    pass.product_shift = product_shift;
    pass.is_centred = true;
    pass.clips = is_last && !plan_.requant.changes_values();
    const int fraction = pass.clips ? 0 : std::max(0, std::min(most_fraction, sum_bits));
    pass.shift = sum_bits - fraction;
    round_weights(taps, bits, is_first, is_last, pass);
    // A ruled axis has no rows. At worst each weight is off by half a place, or by a whole one with carries.
    if (taps.ruled.rule)
      error_ = (kMiddle * double(extremes.width + !pass.clips) + 1) / power_of_two(bits + pass.clips);
    if (!pass.clips && pass.shift > 0) error_ += 0.5 / power_of_two(fraction);
    reach_ *= extremes.gain;
    pass.sum_bound = int64_t((reach_ + error_ + 1) * power_of_two(sum_bits));
    pass.needs_64_bits = (reach_ + error_ + 2 * kMiddle) * power_of_two(sum_bits) >= 0x1p31;
    held_ = fraction;
  }

  int fraction_bits() const { return held_; }

  // In output levels.
  double error() const { return error_ * plan_.requant.ratio; }

  struct Choice {
    int weight_bits, fraction_bits, product_shift = 0;
  };

  Choice choose(const Extremes& extremes, bool is_first) const {
    const int whole_bits = std::ilogb(reach_ * extremes.gain + 2) + 1;  // of the result's magnitude
    const int fraction = 15 - whole_bits;                               // what an int16 has left
    if (precision_ ==
        Precision::sums64) {  // the bits go to the result if its error is magnified, else to the weights
      return {std::min(extremes.int16_bits(22) + 15, 61 - held_ - whole_bits),
              fraction + (plan_.requant.ratio > 1 ? 14 : 6)};
    }
    if (precision_ ==
        Precision::weights22) {  // a coarser result lets vectors sum thousands of its taps in 32 bits
      return {22, plan_.axes[plan_.passes.back().axis].width > 256 ? std::min(fraction, 5) : fraction};
    }
    if (is_first && precision_ != Precision::weights16 && extremes.width <= 24) {
      // Such weights split into two bytes whose products with pixels add up in 16 bits.
      const int high_bits = extremes.pair > 1.001 ? std::min(fraction, 6) : fraction;
      return {high_bits + (extremes.width <= 10 ? 6 : 5), high_bits};
    }
    if (!is_first && precision_ == Precision::products16 && extremes.int16_bits(15) + held_ > 15 &&
        fraction > 0)
      return {std::min(extremes.int16_bits(15), 15 + fraction - held_), fraction, 15};
    return {extremes.int16_bits(is_first ? 22 : 31 - held_ - whole_bits), fraction};
  }

  void round_weights(const AxisTaps& taps, int bits, bool is_first, bool is_last, ScalePass& pass) {
    const double one = power_of_two(bits), sum_one = power_of_two(bits + held_ - pass.product_shift);
    const double border = plan_.border_value - (plan_.input.dtype == DType::i8 ? 0 : kMiddle);
    // Each weight rounded alone errs least. But a requantized constant may lie next to a tie, and
    // stays constant only if weights sum to exactly 1: there, each takes on the error of the last.
    const bool carries = plan_.requant.changes_values();
    pass.weights.assign(taps.weights.size(), 0);
    pass.bias.resize(taps.count.size());
    double worst = 0;
    for (int64_t i = 0; i < int64_t(taps.count.size()); ++i) {
      double drift = 0, carried = 0;
      int64_t total = 0, gain = 0;
      for (int64_t k = i * taps.width; k < i * taps.width + taps.count[i]; ++k) {
        const double exact = taps.weights[k] * one;
        const int64_t rounded = round_half_away(exact + carried);
        if (carries) carried += exact - double(rounded);
        pass.weights[k] = int32_t(rounded);
        drift += std::fabs(exact - double(rounded));
        total += rounded;
        gain += std::abs(rounded);
      }
      int64_t bias = (is_last ? kMiddle * int64_t(sum_one) : 0) - (is_first ? kMiddle * total : 0);
      double error = (reach_ * drift + error_ * double(gain)) / one;
      if (pass.product_shift) error += 0.5 * taps.count[i] / sum_one;
      if (!taps.outside.empty()) {
        const double weight = carries ? 1 - double(total) / one : taps.outside[i];
        bias += round_half_away(weight * border * sum_one);
        error += std::fabs((weight - taps.outside[i]) * border) + 0.5 / sum_one;
      }
      pass.bias[i] = bias;
      worst = std::max(worst, error);
    }
    error_ = worst;
  }

 private:
  const ScalePlan& plan_;
  Precision precision_;
  int held_ = 0;            // the fraction bits of the next pass's input
  double reach_ = kMiddle;  // how far that input's exact values may lie from the middle level
  double error_ = 0;        // and how far the computed ones from those
};

// Tries each precision until `is_enough` has given the plan a format that is.
template <class IsEnough>
void try_precisions(const ScalePlan& plan, const IsEnough& is_enough) {
  for (Precision precision : {Precision::products16, Precision::first13, Precision::weights16,
                              Precision::weights22, Precision::sums64}) {
    // With rounded products, a requantized constant would not stay one.
    if ((precision != Precision::products16 || !plan.requant.changes_values()) && is_enough(precision))
      return;
  }
}

void set_own_formats(ScalePlan& plan) {
  std::vector<Extremes> extremes;
  for (const ScalePass& pass : plan.passes) extremes.emplace_back(plan.axes[pass.axis]);
  try_precisions(plan, [&](Precision precision) {
    Formatter formatter(plan, precision);
    for (size_t i = 0; i < plan.passes.size(); ++i)
      formatter.add(plan.passes[i], extremes[i], plan.axes[plan.passes[i].axis]);
    plan.fraction_bits = formatter.fraction_bits();
    return formatter.error() < kErrorBudget;
  });
}

// Finds out whether any output between a signal's seams surely has a given phase.
class PhaseFinder {
 public:
  explicit PhaseFinder(const AxisRule& rule)
      : rule_(*rule.phases), inside_{rule.seams[0].end, rule.seams[1].begin} {
    int64_t a = rule_.step % rule_.period, b = rule_.period, next = 0;  // Euclid's algorithm
    while (b != 0) {
      inverse_ = std::exchange(next, inverse_ - a / b * next);
      a = std::exchange(b, a % b);
    }
  }

  bool has(int64_t phase) const {
    if (rule_.locate) return false;
    const int64_t period = rule_.period, first = (rule_.first_position + inside_.begin * rule_.step) % period;
    return ((phase - first) * inverse_ % period + period) % period < inside_.size();
  }

 private:
  const Polyphase& rule_;
  Range inside_;
  int64_t inverse_ = 1;  // of the step, modulo the period
};

// A signal's extremes, between bounds that a few hundred of its phases give. Only a close call reads every
// row.
class SignalExtremes {
 public:
  explicit SignalExtremes(const AxisTaps& taps) : samples(sample_rows(taps)), taps_(taps) {
    for (const AxisTaps& rows : samples) least_.add(rows);
    most_ = least_;
    // A huge window has much the same weights at any phase.
    if (taps.ruled.rule->phases) {
      sample_phases(*taps.ruled.rule);
    } else if (taps.width <= Polyphase::kMaxWindow) {
      read_all();
    }
  }

  // Extremes of which `decide` makes what it would of the true ones.
  template <class Decide>
  const Extremes& deciding(const Decide& decide) {
    if (decide(least_) != decide(most_)) read_all();
    return most_;
  }

  const std::vector<AxisTaps> samples;

 private:
  void read_all() {
    for_all_rows(taps_, [&](const AxisTaps& rows) { least_.add(rows); });
    most_ = least_;
  }

  void sample_phases(const AxisRule& whole) {
    constexpr double kSamplesPerUnit = 512,
                     kMaxCurvature = 32;  // of a pair of weights, in the filter's units
    const Polyphase& rule = *whole.phases;
    const PhaseFinder finder(whole);
    std::vector<double> weights;
    const auto sample = [&](int64_t phase) {
      phase = (phase % rule.period + rule.period) % rule.period;
      const Range used = rule.weigh(double(phase), weights);
      most_.add(&weights[used.begin], used.size(), 0);
      if (finder.has(phase)) least_.add(&weights[used.begin], used.size(), 0);
    };
    const int64_t spacing = std::max<int64_t>(
        1, int64_t(double(rule.period) * std::min(rule.stretch / kSamplesPerUnit, 1.0 / 16)));
    for (int64_t phase = 0; phase < rule.period; phase += spacing) sample(phase);
    if (spacing == 1) return;
    // The number of taps changes only at a knot, perhaps for a few phases, of which the seams may have some.
    const int64_t reach =
        2 + (rule.stretch > 1 && rule.window < 32 ? whole.seams[0].size() + whole.seams[1].size() : 0);
    for (int64_t offset = -reach; offset <= reach; ++offset) {
      sample(offset);
      for (int64_t knot : rule.knots) sample(knot + offset);
    }
    // How far a smooth curve rises over its chord.
    const double gap = double(spacing) / double(rule.period) / rule.stretch;
    const double rise = kMaxCurvature * gap * gap / 8 / rule.stretch;
    most_.weight += rise;
    most_.pair += rise;
    most_.gain += rise * rule.window;
  }

  const AxisTaps& taps_;
  Extremes least_, most_;
};

// The format that set_own_formats would give the whole table.
void set_signal_format(ScalePlan& plan) {
  ScalePass& pass = plan.passes.front();
  const AxisTaps& taps = plan.axes[pass.axis];
  SignalExtremes bounds(taps);
  try_precisions(plan, [&](Precision precision) {
    Formatter at_worst(plan, precision);
    const Extremes& extremes = bounds.deciding([&](const Extremes& each) {
      const Formatter::Choice choice = at_worst.choose(each, true);
      return std::pair(choice.weight_bits, plan.requant.changes_values() ? choice.fraction_bits : 0);
    });
    at_worst.add(pass, extremes, taps);
    plan.fraction_bits = at_worst.fraction_bits();
    if (at_worst.error() < kErrorBudget || precision == Precision::sums64) return true;
    bool is_enough = true;
    ScalePass trial = pass;
    const auto check = [&](const AxisTaps& rows) {
      Formatter formatter(plan, precision);
      formatter.add(trial, extremes, rows);
      is_enough &= formatter.error() < kErrorBudget;
    };
    std::for_each(bounds.samples.begin(), bounds.samples.end(), check);
    if (is_enough) for_all_rows(taps, check);
    return is_enough;
  });
}

// As many bits as leave the largest weight in an int16.
int torch_bits(double largest) {
  int bits = 0;
  while (bits < 22 && int64_t(0.5 + largest * power_of_two(bits + 1)) < 1 << 15) ++bits;
  return bits;
}

int torch_bits(const AxisTaps& taps) {
  if (!taps.ruled.rule) return torch_bits(*std::max_element(taps.weights.begin(), taps.weights.end()));
  const auto bits_of = [](const Extremes& extremes) { return torch_bits(extremes.weight); };
  return bits_of(SignalExtremes(taps).deciding(bits_of));
}

// Pillow and torch round weights one by one, and keep bytes between passes.
void set_library_format(const AxisTaps& taps, int bits, ScalePass& pass) {
  const double one = power_of_two(bits);
  pass.weights.resize(taps.weights.size());
  for (int64_t i = 0; i < int64_t(taps.count.size()); ++i) {
    int64_t gain = 0;
    for (int64_t k = i * taps.width; k < (i + 1) * taps.width; ++k)
      gain += std::abs(pass.weights[k] = int32_t(round_half_away(taps.weights[k] * one)));
    pass.sum_bound = std::max(pass.sum_bound, kMiddle * (gain + taps.width) + int64_t(one));
  }
  pass.shift = bits;
  pass.clips = true;
  pass.needs_64_bits = double(pass.sum_bound) + kMiddle * one >= 0x1p31;
}

}  // namespace

void round_signal_weights(const ScalePlan& signal, const AxisTaps& rows, ScalePass& pass) {
  static_cast<PassFormat&>(pass) = signal.passes.front();
  if (!pass.is_centred) return set_library_format(rows, pass.shift, pass);
  Formatter(signal, Precision::products16)
      .round_weights(rows, pass.shift + signal.fraction_bits, true, true, pass);
}

double gain_of(const AxisTaps& taps) {
  if (taps.ruled.rule) return taps.ruled.rule->gain;
  // Rounding alone takes a sum of many weights past 1.
  const auto has_negative = [](const std::vector<double>& weights) {
    return std::any_of(weights.begin(), weights.end(), [](double weight) { return weight < 0; });
  };
  return has_negative(taps.weights) || has_negative(taps.outside) ? std::max(Extremes(taps).gain, 1.0) : 1;
}

void add_picking_pass(ScalePlan& plan, int axis) {
  ScalePass& pass = *plan.passes.emplace(plan.passes.begin());
  pass.axis = axis;
  if (plan.arithmetic == Arithmetic::fixed) set_library_format(plan.axes[axis], 14, pass);
}

void round_real_weights(ScalePlan& plan) {
  constexpr int64_t kMostTaps = 1024;
  const Extremes both[] = {Extremes(plan.axes[kHeight]), Extremes(plan.axes[kWidth])};
  for (const Extremes& each : both)
    if (each.width > kMostTaps || each.weight > 1.99 || each.gain > 2.9) return;
  for (const int axis : {kHeight, kWidth}) {
    AxisTaps& taps = plan.axes[axis];
    int low_bits = 15;
    while (both[axis - kHeight].width << (low_bits - 1) >= 1 << 16) --low_bits;
    taps.weight_bits = kHighWeightBits + low_bits;
    const double one = power_of_two(taps.weight_bits);
    for (int64_t i = 0; i < taps.outputs; ++i) {
      double exact = 0, rounded = 0;  // running sums, so that the total stays 1
      for (int64_t k = 0; k < taps.count[i]; ++k) {
        double& weight = taps.weights[i * taps.width + k];
        exact = k + 1 == taps.count[i] && taps.outside_of(i) == 0 ? 1 : exact + weight;
        const double before = std::exchange(rounded, std::nearbyint(exact * one) / one);
        weight = rounded - before;
      }
      if (taps.outside_of(i) != 0) taps.outside[i] = 1 - rounded;
    }
  }
}

void set_formats(ScalePlan& plan, ByteFormat format) {
  if (format == ByteFormat::own)
    return plan.signal_axis() == ScalePlan::kNoSignalAxis ? set_own_formats(plan) : set_signal_format(plan);
  for (ScalePass& pass : plan.passes) {
    const AxisTaps& taps = plan.axes[pass.axis];
    set_library_format(taps, format == ByteFormat::torch ? torch_bits(taps) : 22, pass);
  }
}

}  // namespace pyacl
