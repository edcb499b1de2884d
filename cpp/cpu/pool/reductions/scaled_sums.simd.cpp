// The careful sums of float64, and of the squares of 64-bit elements, which span more than a float64 does. An
// element has two lanes, and the sum counts in units of a power of two that follows the largest tap:
//
//   even: | a NaN's high bits | the unit's exponent | the count of taps |     odd: | the sum, in units |
#include "core/convert.h"
#include "cpu/pool/reductions/converting.h"
#include "cpu/pool/reductions/lane_pairs.h"
#include "cpu/simd/doubles.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using Bits = Vec<int64_t>;

constexpr int kCountBits = 39, kExponentBias = 1023;
constexpr int64_t kCountMask = (int64_t{1} << kCountBits) - 1, kExponentMask = int64_t{4095} << kCountBits;
constexpr int64_t kQuietNan = int64_t{4095} << 51;

constexpr int pick_even(int lane, int) { return lane / 2 * 2; }
constexpr int even_then_odd(int lane, int lanes) { return lane + lane % 2 * lanes; }

struct ScaledSum : Sum<double> {
  static PYACL_INLINE Vec<double> join(Vec<double> a, Vec<double> b) {
    const auto head = [](Vec<double> v) PYACL_INLINED { return Bits(shuffle<pick_even>(v, v)); };
    const Bits exponent = max(head(a) & kExponentMask, head(b) & kExponentMask);
    const auto rescaled = [&](Vec<double> v) PYACL_INLINED {
      const Bits lower = as<int64_t>(as<uint64_t>(exponent - (head(v) & kExponentMask)) >> kCountBits);
      return v *
             as<double>((kExponentBias - min(lower, splat<int64_t>(800))) << 52);  // 2^-800 is as good as 0
    };
    const Bits count = (head(a) & kCountMask) + (head(b) & kCountMask);
    return shuffle<even_then_odd>(as<double>(kQuietNan | exponent | count), rescaled(a) + rescaled(b));
  }

  // A sum that is a NaN passes for an even lane, and stays a NaN.
  static Element repeat(Element total, int64_t times) {
    if (times == 0) return {};
    if (!std::isnan(total.as<double>())) return Sum<double>::repeat(total, times);
    return {(total.bits & ~kCountMask) | kQuietNan | ((total.bits & kCountMask) * times & kCountMask)};
  }
};

template <bool IsFloat>
struct ScaledReader {
  using Item = uint32_t;  // half an element
  using Join = ScaledSum;

  uint64_t sign, marker;
  bool squares, has_nodata;

  explicit ScaledReader(const Constants& constants)
      : sign(constants.flip),
        marker(constants.marker),
        squares(constants.squares),
        has_nodata(constants.finishing.has_nodata) {}

  PYACL_INLINE Vec<double> read(const Item* items) const {
    const Vec<uint64_t> bits = read_twice(items);
    const Vec<double> values = IsFloat ? as<double>(bits) : whole_to_double(bits ^ sign, double(sign));
    const Bits exponent =
        min(max(as<int64_t>(as<uint64_t>(values) >> 52) & 2047, splat<int64_t>(1)), splat<int64_t>(2045));
    const Vec<double> in_units = values * as<double>((2 * kExponentBias - exponent) << 52);
    const Vec<double> total =
        shuffle<even_then_odd>(as<double>(kQuietNan | exponent << (kCountBits + squares) | 1),
                               squares ? in_units * in_units : in_units);
    if (!has_nodata) return total;
    const auto number = Element{marker}.as<double>();
    const Bits is_missing = !IsFloat           ? Bits(bits == marker)
                            : number != number ? Bits(values != values)
                                               : Bits(values == number);
    return as<double>(as<int64_t>(total) & ~is_missing);
  }
};

Element result_of(uint64_t head, double sum, const Constants& constants) {
  const pool::Finishing& how = constants.finishing;
  const auto count = double(head & kCountMask);
  if (count == 0) return how.nodata ? how.nodata->output : Element{};
  const double unit = Element{(head & kExponentMask) >> (kCountBits + constants.squares) << 52}.as<double>();
  const double in_units = how.adds ? sum : constants.squares ? std::sqrt(sum / count) : sum / count;
  constexpr double kLargest = std::numeric_limits<double>::max();
  // Rounding alone could take a mean of the largest finite values to infinity.
  const double real =
      how.adds || !std::isfinite(sum) ? in_units * unit : std::clamp(in_units * unit, -kLargest, kLargest);
  const Element result = converted(real, how.output, constants.rounding);
  return how.nodata ? how.nodata->avoided(result, real) : result;
}

void finish_scaled(const std::byte* totals, const std::byte*, Element, int64_t elements, std::byte* results,
                   const Constants& constants) {
  const int size = size_of(constants.finishing.output);
  for (int64_t i = 0; i < elements; ++i) {
    const Element result =
        result_of(load_as<uint64_t>(totals + 16 * i), load_as<double>(totals + 16 * i + 8), constants);
    copy_few<8>(results + i * size, &result.bits, size);
  }
}

}  // namespace

std::optional<Reduction> scaled_sum_reduction(const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  assert(dtype == DType::f64 || (size_of(dtype) == 8 && plan.squares));
  if (plan.window_taps() > kCountMask) return std::nullopt;
  Constants constants = constants_for(plan);
  constants.flip = is_signed_integer(dtype) ? uint64_t{1} << 63 : 0;
  if (plan.nodata) constants.marker = plan.nodata->input.bits;
  Reduction reduction = is_float(dtype) ? converting_reduction<ScaledReader<true>, 2>(constants)
                                        : converting_reduction<ScaledReader<false>, 2>(constants);
  set_finishing(reduction, plan, false);
  reduction.constants.finishing.finish = finish_scaled;
  reduction.constants.finishing.real = plan.output.dtype;
  reduction.divisor = nullptr;
  reduction.longest_chain = kLongestChain<double>;
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
