// What a variance needs of some taps. Their sums are taken about a pivot, which is one of them or near their
// mean, so errors follow their spread and not their size. Of integers the sums are exact.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::spread {

// `share` is 1 / the number of taps.
template <class V>
PYACL_INLINE V variance_of(V sum, V squares, V share) {
  const V found = (squares - sum * (sum * share)) * share;
  return found < 0 ? V{} : found;
}

// V is a vector, or one real. With `Holes` there may be no taps, and then all is 0.
template <class V, bool Holes>
struct Moments {
  V pivot, sum, squares, count;

  PYACL_INLINE void add(V value) {
    const V distance = value - pivot;
    sum += distance, squares = fma(distance, distance, squares), count += 1;
  }

  PYACL_INLINE void add(const Moments& other) {
    if constexpr (Holes) pivot = count == 0 ? other.pivot : pivot;
    V distance = other.pivot - pivot;
    if constexpr (Holes) distance = other.count == 0 ? V{} : distance;
    const V moved = other.sum + other.count * distance;
    sum += moved, squares += other.squares + distance * (other.sum + moved), count += other.count;
  }

  // A pivot far from the mean costs digits, the more so the more taps share it.
  PYACL_INLINE void centre() { move_to(pivot + sum / (Holes ? max(count, V{} + 1) : count)); }

  PYACL_INLINE void move_to(V other) {
    const V distance = other - pivot, moved = sum - count * distance;
    pivot = other, squares -= distance * (sum + moved), sum = moved;
  }

  // Each of the first `kept` lanes joined with every `kept`th after it.
  template <int By = kVectorBytes / 8>
  PYACL_INLINE Moments across_lanes(int64_t kept) const {
    Moments both = *this;
    if constexpr (By > 0) {
      const auto others = [](V part) PYACL_INLINED { return shuffle<picks::turned<By>>(part, part); };
      if (By >= kept && By < kLanesOf<V>)
        both.add({others(pivot), others(sum), others(squares), others(count)});
      return both.template across_lanes<By / 2>(kept);
    }
    return both;
  }

  // `is_whole` is for sums of integers: it rounds only once, so that ties do not depend on the pivot.
  PYACL_INLINE V variance(bool is_whole) const {
    if (!is_whole) return variance_of(sum, squares, 1 / count);
    const V found = (squares * count - sum * sum) / (count * count);
    return found < 0 ? V{} : found;
  }
};

// The moments of elements. An infinite one has a sum of NaN.
template <class V, bool Holes>
struct Elements {
  using Total = Moments<V, Holes>;
  static constexpr int64_t kBytes = sizeof(V);
  V marker;

  PYACL_INLINE Total of(V values) const {
    if constexpr (!Holes) return {values, values - values, V{}, V{} + 1};
    const auto is_present = (values != marker) & ((values == values) | (marker == marker));
    values = is_present ? values : V{};
    return {values, values - values, V{}, is_present ? V{} + 1 : V{}};
  }

  // Of `count` vectors, `step` elements apart.
  PYACL_INLINE Total of_vectors(const Lane<V>* first, int64_t count, int64_t step) const {
    constexpr int kChains = 4;
    Total totals[kChains] = {of(load(first))};
    int64_t done = 1;
    if (count >= 2 * kChains) {
      PYACL_UNROLL
      for (int i = 1; i < kChains; ++i) totals[i] = of(load(first + i * step));
      for (done = kChains; done + kChains <= count; done += kChains) {
        prefetch_span<kChains * sizeof(V)>(first + done * step, tuning::kPrefetchFar);
        PYACL_UNROLL
        for (int i = 0; i < kChains; ++i) add(totals[i], load(first + (done + i) * step));
      }
      totals[0].add(totals[1]), totals[2].add(totals[3]), totals[0].add(totals[2]);
    }
    for (; done < count; ++done) add(totals[0], load(first + done * step));
    return totals[0];
  }

  PYACL_INLINE Total at(const std::byte* line, int64_t column) const {
    return of(load_as<V>(line + column * kBytes));
  }
  PYACL_INLINE void add(Total& total, V values) const { Holes ? total.add(of(values)) : total.add(values); }
  PYACL_INLINE void add(Total& total, const std::byte* line, int64_t column) const {
    add(total, load_as<V>(line + column * kBytes));
  }
};

// Moments between two passes. Without holes, each one's count is that of its column times a factor.
template <class V, bool Holes>
struct Held {
  using Total = Moments<V, Holes>;
  static constexpr int kParts = 3 + Holes;
  static constexpr int64_t kBytes = kParts * sizeof(V);
  const V* counts;
  Lane<V> factor;

  static PYACL_INLINE void write(std::byte* target, const Total& total) {
    V* const parts = reinterpret_cast<V*>(target);
    parts[0] = total.pivot, parts[1] = total.sum, parts[2] = total.squares;
    if constexpr (Holes) parts[3] = total.count;
  }

  PYACL_INLINE Total at(const std::byte* line, int64_t column) const {
    const V* const parts = reinterpret_cast<const V*>(line + column * kBytes);
    return {parts[0], parts[1], parts[2], Holes ? parts[kParts - 1] : counts[column] * factor};
  }
  PYACL_INLINE void add(Total& total, const std::byte* line, int64_t column) const {
    total.add(at(line, column));
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET::spread
