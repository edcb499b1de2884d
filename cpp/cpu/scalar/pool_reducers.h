// What each pooling mode makes of one window's taps. A reducer takes `add(value, times, index)` for
// each; `times` passes 1 only for a constant border.
#pragma once

#include <algorithm>
#include <vector>

#include "core/convert.h"
#include "plan/pool.h"

namespace pyacl::cpu::scalar {

template <class T>
using RealFor = std::conditional_t<sizeof(T) == 1, float, double>;

template <class T>
T requantized(const PoolPlan& plan, T value) {
  if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
    if (plan.requant.changes_values()) {
      return plan.requant.store<T>(RealFor<T>(value - plan.requant.input_zero), plan.rounding);
    }
  }
  return value;
}

template <class T>
struct Extremum {
  const PoolPlan& plan;
  T best{};
  int64_t index = -1;

  void reset() { index = -1; }

  void add(T value, int64_t, int64_t at) {
    const auto beats = [this](T a, T b) { return b == b && (plan.least_wins ? !(a >= b) : !(a <= b)); };
    if (index < 0 || beats(value, best) || (at < index && !beats(best, value))) {
      best = value;
      index = at;
    }
  }

  Element result(int64_t) const { return Element::of(requantized(plan, best)); }
};

template <class T>
struct IntegerMean {
  using Sum = std::conditional_t<sizeof(T) <= 2, int64_t, __int128>;
  const PoolPlan& plan;
  Sum sum = 0;

  void reset() { sum = 0; }
  void add(T value, int64_t times, int64_t) { sum += Sum(value) * times; }

  Element result(int64_t count) const {
    if (!plan.requant.changes_values()) {
      const int64_t divisor = plan.adds ? 1 : count;
      const Element mean = converted(__int128(sum), divisor, plan.output.dtype, plan.rounding);
      return plan.nodata ? plan.nodata->avoided(mean, sum, divisor) : mean;
    }
    const auto centred = RealFor<T>(sum - Sum(plan.requant.input_zero) * count);
    return Element::of(plan.requant.store<T>(centred / RealFor<T>(count), plan.rounding));
  }
};

// A sum whose error does not grow with the number of terms.
struct CompensatedSum {
  double sum = 0, lost = 0;

  void add(double term) {
    const double total = sum + term, added = total - sum;
    lost += (sum - (total - added)) + (term - added);
    sum = total;
  }

  double value() const { return std::isfinite(sum) ? sum + lost : sum; }
};

// avg of floats, and l2 of everything.
template <class T>
struct RealMean {
  const PoolPlan& plan;
  CompensatedSum terms{}, shrunk{};  // the second stands in for a sum of float64 that overflows
  double unit = 1;  // float64 taps are squared in units of this power of two, lest they underflow

  void reset() { terms = shrunk = {}, unit = 0x1p-600; }

  void add(T value, int64_t times, int64_t) {
    double term = double(value) - plan.requant.input_zero;
    if (plan.squares) {
      if constexpr (std::is_same_v<T, double>) {
        while (std::fabs(term) > unit * 0x1p400 && unit < 0x1p600) {
          unit *= 0x1p400;
          terms.sum *= 0x1p-800;
          terms.lost *= 0x1p-800;
        }
        term /= unit;
      }
      term *= term;
    } else if (std::is_same_v<T, double>) {
      shrunk.add(term * 0x1p-64 * double(times));
    }
    terms.add(term * double(times));
  }

  Element result(int64_t count) const {
    if constexpr (std::is_integral_v<T>) {
      if (plan.output.dtype == plan.input.dtype) {
        const auto root = std::sqrt(RealFor<T>(terms.value()) / RealFor<T>(count));
        const Element level = Element::of(plan.requant.store<T>(root, plan.rounding));
        return plan.nodata ? plan.nodata->avoided(level, root) : level;
      }
    }
    return plan.stored(real_result(plan.adds ? 1 : double(count)));
  }

  double real_result(double count) const {
    const double mean = terms.value() / count;
    if (plan.squares) return std::sqrt(mean) * (std::is_same_v<T, double> ? unit : 1);
    if (std::isfinite(mean) || !std::is_same_v<T, double>) return mean;
    const double small = shrunk.value() / count, most = std::numeric_limits<double>::max();
    return std::isfinite(small) && !plan.adds ? std::clamp(small * 0x1p64, -most, most) : small * 0x1p64;
  }
};

template <class T>
struct Median {
  struct Tap {
    T value;
    int64_t times;
  };
  const PoolPlan& plan;
  std::vector<Tap> taps{};

  void reset() { taps.clear(); }
  void add(T value, int64_t times, int64_t) { taps.push_back({value == T(0) ? T(0) : value, times}); }

  Element result(int64_t count) {
    if (std::any_of(taps.begin(), taps.end(), [](Tap tap) { return !(tap.value == tap.value); }))
      return plan.stored(NAN);
    std::sort(taps.begin(), taps.end(), [](Tap a, Tap b) { return a.value < b.value; });
    std::conditional_t<std::is_integral_v<T>, IntegerMean<T>, RealMean<T>> mean{plan};
    mean.reset();
    for (int64_t smaller : {(count - 1) / 2, count / 2}) {
      auto tap = taps.begin();
      while ((smaller -= tap->times) >= 0) ++tap;
      mean.add(tap->value, 1, 0);
    }
    return mean.result(2);
  }
};

template <class T>
struct Spread {
  const PoolPlan& plan;
  std::vector<std::pair<double, double>> taps{};

  void reset() { taps.clear(); }
  void add(T value, int64_t times, int64_t) { taps.emplace_back(double(value), double(times)); }

  // Integers keep a whole pivot, and so exact sums.
  Element result(int64_t count) const {
    const double first = taps[0].first, n = double(count), shift = sums_about(first).first / n;
    const auto [sum, squares] = sums_about(first + (std::is_integral_v<T> ? std::floor(shift) : shift));
    const double variance =
        std::is_integral_v<T> ? (squares * n - sum * sum) / (n * n) : (squares - sum * (sum / n)) / n;
    return plan.stored(variance < 0 ? 0 : plan.roots ? std::sqrt(variance) : variance);
  }

  std::pair<double, double> sums_about(double pivot) const {
    CompensatedSum sum, squares;
    for (const auto& [value, times] : taps)
      sum.add((value - pivot) * times), squares.add((value - pivot) * (value - pivot) * times);
    return {sum.value(), squares.value()};
  }
};

// Counts in a hash table, so that time follows the taps and memory the distinct labels.
template <class T>
class Majority {
 public:
  explicit Majority(const PoolPlan& plan) : plan_(plan), slots_(64) {}

  void reset() {
    for (size_t slot : used_) slots_[slot].count = 0;
    used_.clear();
  }

  void add(T value, int64_t times, int64_t) {
    if (used_.size() * 2 >= slots_.size()) grow();
    insert({value, times});
  }

  Element result(int64_t) const {
    Tally best;
    for (size_t slot : used_) {
      const Tally& tally = slots_[slot];
      if (tally.count > best.count || (tally.count == best.count && tally.label < best.label)) best = tally;
    }
    return Element::of(requantized(plan_, best.label));
  }

 private:
  struct Tally {
    T label{};
    int64_t count = 0;
  };

  void insert(Tally tally) {
    const size_t mask = slots_.size() - 1;
    size_t slot = (uint64_t(tally.label) * 0x9e3779b97f4a7c15) >> __builtin_clzll(mask);
    while (slots_[slot].count != 0 && slots_[slot].label != tally.label) slot = (slot + 1) & mask;
    if (slots_[slot].count == 0) used_.push_back(slot);
    slots_[slot] = {tally.label, slots_[slot].count + tally.count};
  }

  void grow() {
    std::vector<Tally> old(slots_.size() * 2);
    old.swap(slots_);
    used_.clear();
    for (const Tally& tally : old) {
      if (tally.count != 0) insert(tally);
    }
  }

  const PoolPlan& plan_;
  std::vector<Tally> slots_;
  std::vector<size_t> used_;
};

}  // namespace pyacl::cpu::scalar
