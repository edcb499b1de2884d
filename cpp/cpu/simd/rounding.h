// The vector forms of core/quant.h, with the same bits.
#pragma once

#include "core/quant.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class V>
PYACL_INLINE V round_lanes(V value, Rounding rounding) {
  const V even = round_even(value);
  if (rounding == Rounding::half_even) return even;
  // A tie that went the wrong way is exactly `step / 2` short of where it should be.
  const V one = splat<Lane<V>>(1), step = rounding == Rounding::half_up ? one : value > 0 ? one : -one;
  return (value - even) * 2 == step ? even + step : even;
}

// Requant::store, less its last step: whole numbers within the dtype's range, still as floats.
template <class Real>
class Requantizer {
 public:
  Requantizer(const Requant& requant, Rounding rounding, int64_t lowest, int64_t highest)
      : ratio_(splat(Real(requant.ratio))),
        zero_(splat(Real(requant.output_zero))),
        lowest_(splat(Real(lowest))),
        highest_(splat(Real(highest))),
        rounding_(rounding) {}

  PYACL_INLINE Vec<Real> operator()(Vec<Real> centred) const {
    return round_lanes(min(max(fma(centred, ratio_, zero_), lowest_), highest_), rounding_);
  }

 private:
  Vec<Real> ratio_, zero_, lowest_, highest_;
  Rounding rounding_;
};

}  // namespace pyacl::cpu::PYACL_TARGET
