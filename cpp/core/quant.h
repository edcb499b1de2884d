// Quantization, and the one definition of how a real result becomes a stored integer.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "core/named_enum.h"

namespace pyacl {

PYACL_NAMED_ENUM(Rounding, half_even, half_away, half_up)

// Stored `q` means `scale * (q - zero_point)`.
struct Quant {
  float scale = 1;
  int32_t zero_point = 0;
};

template <class Real>
Real round_to_integer(Real value, Rounding rounding) {
  const Real even = std::nearbyint(value);
  if (rounding == Rounding::half_even || std::fabs(value - even) != Real(0.5)) return even;
  return rounding == Rounding::half_up || value > 0 ? value + Real(0.5) : value - Real(0.5);
}

// `value` is a whole number or infinite.
template <class T, class Real>
T saturate(Real value) {
  using Limits = std::numeric_limits<T>;
  return value >= Real(Limits::max())   ? Limits::max()
         : value <= Real(Limits::min()) ? Limits::min()
                                        : T(value);
}

// `sum / count`, exactly, then rounded.
template <class Integer>
Integer divide_rounded(Integer sum, Integer count, Rounding rounding) {
  Integer quotient = sum / count, remainder = sum % count;
  if (remainder < 0) {
    --quotient;
    remainder += count;
  }
  if (remainder != count - remainder) return quotient + (remainder > count - remainder);
  if (rounding == Rounding::half_even) return quotient + (quotient & 1);
  return quotient + (rounding == Rounding::half_up || quotient >= 0);
}

// From the input's levels to the output's. Data without a Quant has the default one.
struct Requant {
  int32_t input_zero = 0, output_zero = 0;
  double ratio = 1;  // input scale over output scale

  static Requant between(Quant input, Quant output) {
    // Capped to stay finite as a float. Any level but the zero point saturates long before that.
    return {input.zero_point, output.zero_point, std::fmin(double(input.scale) / output.scale, 1e30)};
  }

  bool changes_values() const { return ratio != 1 || input_zero != output_zero; }

  // `centred` is in input levels, less the input's zero point. 8-bit results are the same everywhere
  // because every back end does just this: one fused multiply-add in float32, then `rounding`.
  // Wider types need more than float32 to stay within 0.51 of a level.
  template <class T, class Real>
  T store(Real centred, Rounding rounding) const {
    return saturate<T>(round_to_integer(std::fma(centred, Real(ratio), Real(output_zero)), rounding));
  }
};

}  // namespace pyacl
