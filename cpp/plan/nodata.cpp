#include "plan/nodata.h"

#include <utility>

namespace pyacl {
namespace {

// The ranks of a dtype's values are whole numbers in the same order, with no gaps. Both zeros have the rank
// 0.
__int128 rank_of(Element element, DType dtype) {
  return with_type(dtype, [&](auto tag) -> __int128 {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) return element.as<T>();
    const uint64_t sign = sign_bit(dtype);
    return element.bits & sign ? -__int128(element.bits ^ sign) : __int128(element.bits);
  });
}

// The element of that rank, saturated at the finite values.
Element element_of(__int128 rank, DType dtype) {
  if (!is_float(dtype)) return converted(rank, 1, dtype);
  const uint64_t magnitude = std::min(uint64_t(rank < 0 ? -rank : rank), infinity_bits(dtype) - 1);
  return {(rank < 0 ? sign_bit(dtype) : 0) | magnitude};
}

// The least rank of `real`, from -inf to +inf, at whose value `holds` does. It holds for all after that.
template <class Holds>
__int128 first_rank(DType real, const Holds& holds) {
  __int128 low = -__int128(infinity_bits(real)), high = -low + 1;
  while (low < high) {
    const __int128 middle = low + (high - low) / 2;
    holds(middle) ? void(high = middle) : void(low = middle + 1);
  }
  return low;
}

}  // namespace

BitPatterns::BitPatterns(Element element, DType dtype) : first(element.bits) {
  const double value = element.as_double(dtype);
  if (!is_float(dtype) || (value != 0 && !std::isnan(value))) return;
  mask >>= 65 - 8 * size_of(dtype);
  first = value == 0 ? 0 : infinity_bits(dtype) + 1;
  span = value == 0 ? 0 : mask - first;
}

Nodata::Nodata(Element marker, DType dtype, Element result, DType result_dtype)
    : input(marker),
      output(result),
      output_dtype(result_dtype),
      missing(marker, dtype),
      marked(result, result_dtype),
      below(element_of(rank_of(result, result_dtype) - 1, result_dtype)),
      above(element_of(rank_of(result, result_dtype) + 1, result_dtype)) {
  if (marked.has(below)) below = above;
  if (marked.has(above)) above = below;
}

Element Nodata::avoided(Element result, double exact) const {
  return !collides(result) ? result : exact - output.as_double(output_dtype) < -slack ? below : above;
}

Element Nodata::avoided(Element result, __int128 sum, int64_t count) const {
  return !collides(result) ? result : sum < output_level() * count ? below : above;
}

__int128 Nodata::output_level() const {
  return is_float(output_dtype) ? __int128(output.as_double(output_dtype)) : rank_of(output, output_dtype);
}

Collisions Nodata::collisions(DType real, Rounding rounding, bool by_way_of_float) const {
  if (is_nan()) return {};
  const auto value_at = [=](__int128 rank) {
    const bool is_finite = (rank < 0 ? -rank : rank) < infinity_bits(real);
    return is_finite ? element_of(rank, real).as_double(real) : rank < 0 ? -HUGE_VAL : HUGE_VAL;
  };
  const auto exact = [&](__int128 rank) { return by_way_of_float ? float(value_at(rank)) : value_at(rank); };
  const auto stored = [&](__int128 rank) {
    return rank_of(converted(exact(rank), output_dtype, rounding), output_dtype);
  };
  const __int128 marker = rank_of(output, output_dtype);
  const __int128 begin = first_rank(real, [&](__int128 rank) { return stored(rank) >= marker; }),
                 end = first_rank(real, [&](__int128 rank) { return stored(rank) > marker; }),
                 pivot = first_rank(
                     real, [&](__int128 rank) { return avoided(output, exact(rank)).bits == above.bits; });
  // Past 2^53, a neighbouring integer may be the same real. The next real then stands for it.
  const auto neighbour = [&](Element element) {
    const __int128 rank = rank_of(converted(element, output_dtype, real), real);
    if (rank < begin || rank >= end) return value_at(rank);
    return value_at(rank_of(element, output_dtype) < marker ? begin - 1 : end);
  };
  return {begin < end,       !is_float(output_dtype) && marker == 0,
          value_at(begin),   value_at(pivot),
          value_at(end - 1), neighbour(below),
          neighbour(above)};
}

}  // namespace pyacl
