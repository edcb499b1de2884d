// The two ways in which totals combine.
#pragma once

#include <limits>

#include "core/dtype.h"
#include "cpu/simd/pairwise.h"

namespace pyacl::cpu::PYACL_TARGET {

// The bits of `a` where `mask` has ones, and of `b` elsewhere.
template <class V>
PYACL_INLINE V mask_select(V mask, V a, V b) {
  return V((as<uint32_t>(mask) & as<uint32_t>(a)) | (~as<uint32_t>(mask) & as<uint32_t>(b)));
}

template <class T>
struct Maximum {
  using Total = T;
  static constexpr bool kIsIdempotent = true;
  static constexpr T kNeutral = std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                                                     : std::numeric_limits<T>::lowest();

  static PYACL_INLINE Vec<T> join(Vec<T> a, Vec<T> b) { return max(a, b); }
  static PYACL_INLINE Vec<T> join_pairs(Vec<T> a, Vec<T> b) { return pairwise_max(a, b); }
  static Element repeat(Element total, int64_t) { return total; }

  // `pass(gate(mask), v)` is `v` where the mask is all ones, and neutral where it is 0. For floats,
  // x86 adds -0 or -inf, which leaves the units that take maxima free; a NaN from that is flagged.
  static constexpr bool kAddsGate = std::is_floating_point_v<T> && !kMaxKeepsNan;
  static PYACL_INLINE Vec<T> gate(Vec<T> mask) {
    return kAddsGate ? mask_select(mask, -Vec<T>{}, splat(kNeutral)) : mask;
  }
  static PYACL_INLINE Vec<T> pass(Vec<T> gate, Vec<T> v) {
    return kAddsGate ? v + gate : mask_select(gate, v, splat(kNeutral));
  }
};

template <class T>
struct Sum {
  using Total = T;
  static constexpr bool kIsIdempotent = false;
  static constexpr T kNeutral = 0;

  static PYACL_INLINE Vec<T> join(Vec<T> a, Vec<T> b) { return a + b; }
  static PYACL_INLINE Vec<T> join_pairs(Vec<T> a, Vec<T> b) { return pairwise_add(a, b); }
  static Element repeat(Element total, int64_t times) { return Element::of(T(total.as<T>() * T(times))); }

  static PYACL_INLINE Vec<T> gate(Vec<T> mask) { return mask; }
  static PYACL_INLINE Vec<T> pass(Vec<T> gate, Vec<T> v) { return mask_select(gate, v, Vec<T>{}); }
};

}  // namespace pyacl::cpu::PYACL_TARGET
