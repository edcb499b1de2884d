// avg and l2 of floats, in totals of float32, or of float64 for float64.
#pragma once

#include "cpu/pool/loops/joins.h"
#include "cpu/pool/reduction.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class T, bool Squares>
struct FloatMean {
  using Item = T;
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  using Join = Sum<Real>;
  using V = Vec<Real>;

  explicit FloatMean(const pool::Constants&) {}

  static pool::Divisor divisor(int64_t count) { return {{}, Element::of(1 / Real(count))}; }

  PYACL_INLINE V read(const T* items) const {
    V values;
    if constexpr (is_half_v<T>) {
      values = load_float(items);
    } else {
      values = load(items);
    }
    return Squares ? values * values : values;
  }

  PYACL_INLINE void finish(T* items, V total, V, V reciprocal) const {
    const V mean = total * reciprocal, result = Squares ? sqrt(mean) : mean;
    if constexpr (is_half_v<T>) {
      store_float(items, result);
    } else {
      store(items, result);
    }
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET
