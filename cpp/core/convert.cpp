#include "core/convert.h"

#include <algorithm>

namespace pyacl {
namespace {

using Wide = unsigned __int128;

int bit_width(Wide value) {
  const auto high = uint64_t(value >> 64);
  return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll(uint64_t(value));
}

// Towards zero, with the last bit set if that loses any: a second rounding is then as good as the only one.
float to_odd_float(double value) {
  constexpr uint64_t kLost = (uint64_t{1} << 29) - 1;
  const auto bits = bit_cast<uint64_t>(value);
  return float(bit_cast<double>((bits | ((bits & kLost) + kLost)) & ~kLost));
}

// The quotient in `bits` bits, rounded in that same way, and then to a double.
double odd_quotient(Wide dividend, uint64_t divisor, int bits) {
  if (dividend == 0) return 0;
  const int raised = 128 - bit_width(dividend);
  const Wide quotient = (dividend << raised) / divisor;
  const int dropped = bit_width(quotient) - bits;
  const bool is_exact = (quotient >> dropped << dropped) * divisor == dividend << raised;
  return std::ldexp(double(uint64_t(quotient >> dropped) | !is_exact), dropped - raised);
}

}  // namespace

Element converted(double value, DType dtype, Rounding rounding) {
  return with_type(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      return Element::of(value != value ? T{0} : saturate<T>(round_to_integer(value, rounding)));
    } else if constexpr (is_half_v<T>) {
      return Element::of(T(to_odd_float(value)));
    } else {
      return Element::of(T(value));
    }
  });
}

Element converted(__int128 sum, int64_t count, DType dtype, Rounding rounding) {
  return with_type(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      const __int128 whole = count == 1 ? sum : divide_rounded<__int128>(sum, count, rounding);
      return Element::of(T(std::clamp<__int128>(whole, Limits::min(), Limits::max())));
    } else {
      const double magnitude = odd_quotient(sum < 0 ? -sum : sum, count, dtype == DType::f64 ? 63 : 53);
      return converted(sum < 0 ? -magnitude : magnitude, dtype);
    }
  });
}

Element converted(Element element, DType from, DType to) {
  return with_type(from, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      return converted(__int128(element.as<T>()), 1, to);
    } else {
      return converted(double(element.as<T>()), to);
    }
  });
}

}  // namespace pyacl
