#include "plan/scale/phase_rule.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "plan/scale/taps.h"

namespace pyacl {
namespace {

constexpr int kMaxTerms = 24;

// The cells to a unit of the filter with which an output's weights err by under 4e-6, and 3e-14, in all.
constexpr double kFloatCells = 700, kDoubleCells = 200;

// The same aim for each weight of a single cell.
constexpr double kFloatTolerance = 4e-7, kDoubleTolerance = 4e-15;

// The polynomials of one cell.
class CellFit {
 public:
  CellFit(const PhaseRule& rule, int terms, double unit) : rule_(rule), terms_(terms), unit_(unit) {
    // Chebyshev's points with both ends, so that a weight of 0 at the first phase stays 0.
    for (int d = 0; d < terms; ++d) shares_.push_back((1 - std::cos(d * std::acos(-1.0) / (terms - 1))) / 2);
  }

  void fit(int64_t first, int64_t last, int64_t origin) {
    first_ = double(first), length_ = double(last - first), origin_ = double(origin);
    const int terms = first == last ? 1 : terms_;
    rows_.resize(terms_);
    double t[kMaxTerms];
    for (int d = 0; d < terms; ++d) {
      const double phase = first_ + length_ * shares_[d];
      rule_.weigh(phase, rows_[d]);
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

  // The largest error of a weight, half-way between the points fitted.
  double miss() {
    double most = 0;
    for (int d = 1; d < terms_; ++d) {
      // Off centre, where an odd curve would meet its chord.
      const double phase = first_ + length_ * (0.45 * shares_[d - 1] + 0.55 * shares_[d]);
      rule_.weigh(phase, exact_);
      for (int k = 0; k < rule_.window; ++k) {
        double weight = 0;
        for (int term = terms_ - 1; term >= 0; --term)
          weight = weight * ((phase - origin_) * unit_) + rows_[term][k];
        most = std::max(most, std::fabs(weight - exact_[k]));
      }
    }
    return most;
  }

  // Bounds what float32 adds, by rounding the coefficients, t and each step of Horner's scheme.
  double rounding() const {
    const double t = std::max(origin_ - first_, first_ + length_ - origin_) * unit_;
    double most = 0;
    for (int k = 0; k < rule_.window; ++k) {
      double sum = 0;
      for (int d = terms_ - 1; d >= 0; --d) sum = sum * t + (4 * d + 2) * std::fabs(rows_[d][k]);
      most = std::max(most, sum);
    }
    return most * 0x1p-24;
  }

  void append_to(WeightCurves& curves, DType dtype) {
    if (size_of(dtype) == 1) curves.error = std::max(curves.error, 1.5 * miss() + rounding());
    for (const std::vector<double>& row : rows_) {
      const size_t end = curves.coefficients.size();
      curves.coefficients.resize(end + curves.stride * sum_bytes(dtype) / WeightCurves::kRowBytes);
      std::byte* target = reinterpret_cast<std::byte*>(&curves.coefficients[end]);
      for (double coefficient : row) {
        const float single = float(coefficient);
        sum_bytes(dtype) == 8 ? std::memcpy(target, &coefficient, 8) : std::memcpy(target, &single, 4);
        target += sum_bytes(dtype);
      }
    }
  }

 private:
  const PhaseRule& rule_;
  int terms_;
  double unit_, first_ = 0, length_ = 0, origin_ = 0;
  std::vector<double> shares_, exact_;
  std::vector<std::vector<double>> rows_;  // one for each power of t
};

void fit_single(const PhaseRule& rule, DType dtype, WeightCurves& curves) {
  // Only an enlarging area has a knot, and its weights are constant up to there.
  curves.lowest = rule.knots.empty() ? 0 : rule.knots.front();
  // The middle gives the least rounding. Floats need their zeros exact more than that.
  curves.origin = size_of(dtype) == 1 ? int32_t((curves.lowest + rule.period) / 2) : curves.lowest;
  curves.unit = 1 / double(rule.period - curves.lowest);
  for (;; ++curves.terms) {
    CellFit cell(rule, curves.terms, curves.unit);
    cell.fit(curves.lowest, rule.period - 1, curves.origin);
    if (curves.terms == kMaxTerms ||
        cell.miss() < (sum_bytes(dtype) == 8 ? kDoubleTolerance : kFloatTolerance))
      return cell.append_to(curves, dtype);
  }
}

void fit_cells(const PhaseRule& rule, DType dtype, WeightCurves& curves) {
  if (!rule.is_straight) {
    const double phases =
        double(rule.period) * rule.stretch / (sum_bytes(dtype) == 8 ? kDoubleCells : kFloatCells);
    curves.shift = std::clamp(std::ilogb(phases), 0, curves.shift);
    if (sum_bytes(dtype) == 8) curves.terms = WeightCurves::kDoubleTerms;
  }
  curves.unit = std::ldexp(1.0, -curves.shift);
  std::vector<int64_t> firsts(rule.knots.begin(), rule.knots.end());
  for (int64_t phase = 0; phase < rule.period; phase += int64_t{1} << curves.shift) firsts.push_back(phase);
  firsts.push_back(rule.period);
  std::sort(firsts.begin(), firsts.end());
  curves.coefficients.reserve((firsts.size() - 1) * curves.terms * curves.stride * sum_bytes(dtype) /
                              WeightCurves::kRowBytes);
  CellFit cell(rule, curves.terms, curves.unit);
  for (size_t i = 0; i + 1 < firsts.size(); ++i) {
    cell.fit(firsts[i], std::max(firsts[i], firsts[i + 1] - 1), firsts[i]);
    cell.append_to(curves, dtype);
  }
}

}  // namespace

Range PhaseRule::weigh(double phase, std::vector<double>& weights) const {
  raw_weights(phase, weights);
  return normalise_weights(weights);
}

WeightCurves fit_curves(const PhaseRule& rule, DType dtype) {
  WeightCurves curves;
  curves.stride = round_up(rule.window, WeightCurves::kRowBytes / sum_bytes(dtype));
  curves.is_single = rule.stretch == 1 && rule.elements_per_output() <= WeightCurves::kMaxSingleStep;
  (curves.is_single ? fit_single : fit_cells)(rule, dtype, curves);
  return curves;
}

}  // namespace pyacl
