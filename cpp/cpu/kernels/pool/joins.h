// The two ways in which totals combine.
#pragma once

#include <limits>

#include "core/dtype.h"
#include "cpu/simd/pairwise.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class T>
struct Maximum {
  using Total = T;
  static constexpr bool kIsIdempotent = true;
  static constexpr T kNeutral = std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                                                     : std::numeric_limits<T>::lowest();

  static PYACL_INLINE Vec<T> join(Vec<T> a, Vec<T> b) { return max(a, b); }
  static PYACL_INLINE Vec<T> join_pairs(Vec<T> a, Vec<T> b) { return pairwise_max(a, b); }
  static Element repeat(Element total, int64_t) { return total; }
};

template <class T>
struct Sum {
  using Total = T;
  static constexpr bool kIsIdempotent = false;
  static constexpr T kNeutral = 0;

  static PYACL_INLINE Vec<T> join(Vec<T> a, Vec<T> b) { return a + b; }
  static PYACL_INLINE Vec<T> join_pairs(Vec<T> a, Vec<T> b) { return pairwise_add(a, b); }
  static Element repeat(Element total, int64_t times) { return Element::of(T(total.as<T>() * T(times))); }
};

}  // namespace pyacl::cpu::PYACL_TARGET
