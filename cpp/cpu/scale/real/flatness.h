// How a sum whose taps are all equal comes to have exactly their value.
#pragma once

#include "cpu/runtime/float_state.h"
#include "cpu/scale/real/stages.h"

namespace pyacl::cpu::PYACL_TARGET::real {

enum class Flatness {
  rounded,      // by the last rounding, to a dtype that is much coarser than the sum; or not at all
  compared,     // the taps are compared, and their value takes the place of the sum
  differences,  // few taps are weighed as distances from one of them, which costs nothing; many are compared
};

// If the quick way raises one of `retry_flags`, the tile is made again with Flatness::compared. An infinity
// may have been taken from another, or a distance have overflowed.
struct FlatnessRule {
  Flatness quick = Flatness::compared;
  uint64_t retry_flags = 0;

  explicit FlatnessRule(const ScalePlan& plan) {
    const DType dtype = plan.input.dtype;
    if (!plan.is_mean) {
      quick = Flatness::rounded;
    } else if (!is_float(dtype)) {
      if (size_of(dtype) < 8 && !plan.requant.changes_values()) quick = Flatness::rounded;
    } else if (plan.keeps_order) {
      quick = Flatness::compared;  // only some stages take differences, and they round otherwise
    } else if (size_of(dtype) == 2 && !plan.has_negative_weights()) {
      quick = Flatness::rounded;
    } else if (float_flags_work()) {
      quick = size_of(dtype) == 2 ? Flatness::rounded : Flatness::differences;
      retry_flags = kInvalidFlag | kOverflowFlag;
    }
  }

  // Whether `body()` raised one.
  template <class Body>
  PYACL_INLINE bool needs_retry(Body body) const {
    if (retry_flags == 0) return body(), false;
    if (const uint64_t flags = float_flags(); flags & retry_flags) set_float_flags(flags & ~retry_flags);
    body();
    return float_flags() & retry_flags;
  }
};

template <class Real>
using Mask = Vec<SignedOfSize<sizeof(Real)>>;

// Where the bits are the same. Unlike a comparison of floats, this leaves the multipliers free.
template <class V>
PYACL_INLINE Mask<Lane<V>> same(V a, V b) {
  return Mask<Lane<V>>(a) == Mask<Lane<V>>(b);
}

// `mask ? a : b`, for lanes that are all ones or all zeros.
template <class M, class V>
PYACL_INLINE V choose(M mask, V a, V b) {
  return mask < 0 ? a : b;
}

// Adds the weighted distance of `value` from `pivot`, in the way that keeps the sign of a zero.
template <class V>
PYACL_INLINE V add_distance(V sum, V pivot, V value, V weight) {
  return fma(-(pivot - value), weight, sum);
}

// The weights sum to 1.
template <Flatness How, class V>
PYACL_INLINE V blend_two(V first, V second, V first_weight, V second_weight) {
  if (How == Flatness::differences) return add_distance(first, first, second, second_weight);
  const V sum = fma(second, second_weight, first * first_weight);
  return How == Flatness::compared ? choose(same(first, second), first, sum) : sum;
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
