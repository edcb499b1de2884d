#include "plan/scale/polyphase.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "plan/scale/taps.h"

namespace pyacl {
namespace {

constexpr int kMaxTerms = 24, kCellTries = 3;

// What an output's weights may miss by in all. It leaves most of the promised accuracy to rounding.
double tolerance(DType dtype) { return sum_bytes(dtype) == 4 ? 3e-6 : size_of(dtype) == 8 ? 2.5e-14 : 2e-11; }

// The cells to a unit of the filter that are tried first.
double usual_cells(DType dtype) { return sum_bytes(dtype) == 4 ? 700 : size_of(dtype) == 8 ? 200 : 50; }

struct Miss {
  double weight = 0, output = 0;  // the largest error of one weight, and of an output's together
};

// The polynomials of one cell.
class CellFit {
 public:
  CellFit(const Polyphase& rule, int terms, double unit) : rule_(rule), terms_(terms), unit_(unit) {
    // Chebyshev's points with both ends, so that a weight of 0 at the first phase stays 0.
    for (int d = 0; d < terms; ++d) shares_.push_back((1 - std::cos(d * std::acos(-1.0) / (terms - 1))) / 2);
  }

  void fit(double first, double last, double origin) {
    first_ = first;
    length_ = last - first;
    origin_ = origin;
    const int terms = first == last ? 1 : terms_;
    rows_.resize(terms_);
    double t[kMaxTerms];
    for (int d = 0; d < terms; ++d) {
      const double phase = first_ + length_ * shares_[d];
      weigh(phase, rows_[d]);
      t[d] = (phase - origin_) * unit_;
    }
    for (int d = terms; d < terms_; ++d) rows_[d].assign(rule_.window, 0);
    // Newton's divided differences, then his form multiplied out.
    for (int order = 1; order < terms; ++order)
      for (int d = terms - 1; d >= order; --d)
        for (int k = 0; k < rule_.window; ++k)
          rows_[d][k] = (rows_[d][k] - rows_[d - 1][k]) / (t[d] - t[d - order]);
    for (int node = terms - 2; node >= 0; --node)
      for (int d = node; d < terms - 1; ++d)
        for (int k = 0; k < rule_.window; ++k) rows_[d][k] -= t[node] * rows_[d + 1][k];
  }

  // About half-way between the points fitted.
  Miss miss() {
    Miss most;
    for (int d = 1; d < terms_ && length_ > 0; ++d) {
      // Off centre, where an odd curve would meet its chord.
      const double phase = first_ + length_ * (0.45 * shares_[d - 1] + 0.55 * shares_[d]),
                   t = (phase - origin_) * unit_;
      weigh(phase, exact_);
      double sum = 0;
      for (int k = 0; k < rule_.window; ++k) {
        double weight = 0;
        for (int term = terms_ - 1; term >= 0; --term) weight = weight * t + rows_[term][k];
        most.weight = std::max(most.weight, std::fabs(weight - exact_[k]));
        sum += std::fabs(weight - exact_[k]);
      }
      most.output = std::max(most.output, sum);
    }
    return most;
  }

  // Bounds what float32 adds, by rounding the coefficients, t and each step of Horner's scheme.
  double rounding() const {
    const double t = std::max(origin_ - first_, first_ + length_ - origin_) * unit_;
    double most = 0;
    for (int k = 0; k < rule_.window; ++k) {
      double sum = 0;
      for (int d = terms_ - 1; d >= 0; --d) sum = sum * t + (5 * d + 2) * std::fabs(rows_[d][k]);
      most = std::max(most, sum);
    }
    return most * 0x1p-24;
  }

  // Returns whether the cell is within the tolerance.
  bool write_to(WeightCurves& curves, int64_t cell, DType dtype) {
    const Miss missed = miss();
    const double cut_off = rule_.locate ? 4 / (double(rule_.period) * rule_.stretch) : 0;  // by whole phases
    if (size_of(dtype) == 1)
      curves.error = std::max(curves.error, 1.5 * missed.weight + rounding() + cut_off);
    const int64_t row_bytes = curves.stride * sum_bytes(dtype);
    curves.coefficients.resize(ceil_div((cell + 1) * terms_ * row_bytes, WeightCurves::kLineBytes));
    for (int d = 0; d < terms_; ++d) {
      std::byte* target =
          reinterpret_cast<std::byte*>(curves.coefficients.data()) + (cell * terms_ + d) * row_bytes;
      for (double coefficient : rows_[d]) {
        const float single = float(coefficient);
        sum_bytes(dtype) == 8 ? std::memcpy(target, &coefficient, 8) : std::memcpy(target, &single, 4);
        target += sum_bytes(dtype);
      }
    }
    return missed.output < tolerance(dtype);
  }

 private:
  void weigh(double phase, std::vector<double>& weights) const {
    if (rule_.fixed_total == 0) return void(rule_.weigh(phase, weights));
    rule_.raw_weights(phase, weights);
    for (double& weight : weights) weight /= rule_.fixed_total;
  }

  const Polyphase& rule_;
  int terms_;
  double unit_, first_ = 0, length_ = 0, origin_ = 0;
  std::vector<double> shares_, exact_;
  std::vector<std::vector<double>> rows_;  // one for each power of t
};

bool fit_single(const Polyphase& rule, DType dtype, WeightCurves& curves) {
  curves.lowest = int32_t(std::max(rule.aligned_phase, 0.0));
  const double length = double(rule.period - curves.lowest), middle = rule.aligned_phase + length / 2;
  curves.unit = 1 / length;
  curves.origin = int32_t(std::lround(middle));
  curves.origin_t = (curves.origin - middle) / length;
  CellFit cell(rule, curves.terms, curves.unit);
  cell.fit(rule.aligned_phase, rule.aligned_phase + length, middle);
  return cell.write_to(curves, 0, dtype);
}

bool fit_cells(const Polyphase& rule, DType dtype, WeightCurves& curves) {
  curves.unit = std::ldexp(1.0, -curves.shift);
  std::vector<double> firsts(rule.knots.begin(), rule.knots.end());
  for (int64_t phase = 0; phase < rule.period; phase += int64_t{1} << curves.shift)
    firsts.push_back(double(phase));
  firsts.push_back(double(rule.period));
  std::sort(firsts.begin(), firsts.end());
  curves.coefficients.reserve(
      (firsts.size() - 1) * curves.terms * curves.stride * sum_bytes(dtype) / WeightCurves::kLineBytes + 1);
  CellFit cell(rule, curves.terms, curves.unit);
  bool is_close = true;
  for (size_t i = 0; i + 1 < firsts.size(); ++i) {
    cell.fit(firsts[i], std::max(firsts[i], firsts[i + 1] - 1), firsts[i]);
    is_close &= cell.write_to(curves, int64_t(i), dtype);
  }
  return is_close;
}

}  // namespace

Range Polyphase::weigh(double phase, std::vector<double>& weights) const {
  raw_weights(phase, weights);
  return normalise_weights(weights);
}

Polyphase located_rule(double step, double jitter, Locate locate) {
  Polyphase rule;
  rule.period = Polyphase::kMaxPeriod;
  rule.step = int64_t(std::min(step, double(kMaxExtent)) * Polyphase::kMaxPeriod) + 1;
  rule.jitter = jitter;
  rule.locate = std::move(locate);
  return rule;
}

int64_t Polyphase::start_of(int64_t output) const {
  const int64_t position = locate ? 0 : first_position + output * step;
  int64_t start = position / period - (position % period < 0);
  double fraction;
  if (locate) locate(output, 1, &start, &fraction);
  return start;
}

int64_t Polyphase::first_from(int64_t position, int64_t outputs) const {
  return first_where(outputs, [&](int64_t output) { return start_of(output) >= position; });
}

std::optional<WeightCurves> fit_curves(const Polyphase& rule, DType dtype) {
  WeightCurves curves;
  const int64_t bytes = rule.window * sum_bytes(dtype);
  curves.stride =
      round_up(bytes, bytes > WeightCurves::kShortBytes ? WeightCurves::kLineBytes : 16) / sum_bytes(dtype);
  curves.is_double = sum_bytes(dtype) == 8;
  curves.is_single =
      rule.is_symmetric && rule.stretch == 1 && rule.widest_step() <= WeightCurves::kMaxSingleStep;
  if (!curves.is_single && !rule.is_straight) {
    curves.shift = std::clamp(std::ilogb(double(rule.period) * rule.stretch / usual_cells(dtype)), 0,
                              std::ilogb(2 * rule.period - 1));
    if (sum_bytes(dtype) == 8) curves.terms = WeightCurves::kDoubleTerms;
  }
  // Each try has more terms, or cells of half the size.
  for (int tries = curves.is_single ? kMaxTerms / 2 : std::min(curves.shift + 1, kCellTries); tries > 0;
       --tries) {
    WeightCurves fitted = curves;
    if ((curves.is_single ? fit_single : fit_cells)(rule, dtype, fitted)) return fitted;
    curves.is_single ? curves.terms += 2 : --curves.shift;
  }
  return std::nullopt;
}

}  // namespace pyacl
