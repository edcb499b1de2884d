// avg and l2 in float64 totals, for windows and values that narrower totals cannot take.
#include "cpu/runtime/float_state.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/rounding.h"
#include "cpu/vector/pool/reductions.h"
#include "cpu/vector/pool/sweeps.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// An integer T is unsigned, and stands for its signed twin too.
template <class T>
struct DoubleMean {
  using Item = T;
  using Join = Sum<double>;
  using V = Vec<double>;
  bool squares;
  // An integer is the int32 (bits ^ flip), plus `shift`.
  int32_t flip;
  double shift, zero;
  Requantizer<double> requantize;

  explicit DoubleMean(const Constants& constants)
      : squares(constants.squares),
        flip(int32_t(sizeof(T) == 4 ? constants.lowest - INT32_MIN : -constants.lowest)),
        shift(double(sizeof(T) == 4 ? constants.lowest - INT32_MIN : constants.lowest)),
        zero(constants.requant.input_zero),
        requantize(constants.requant, constants.rounding, constants.lowest, constants.highest) {}

  static Divisor divisor(int64_t count) { return {Element::of(double(count)), {}}; }

  PYACL_INLINE V read(const T* items) const {
    V values;
    if constexpr (std::is_integral_v<T>) {
      values = to_double(load_half_vector(items) ^ flip) + (shift - zero);
    } else {
      values = to_double(load_half_vector(items));
    }
    return squares ? values * values : values;
  }

  PYACL_INLINE void finish(T* items, V total, V count, V) const {
    const V mean = total / count, result = squares ? sqrt(mean) : mean;
    if constexpr (std::is_integral_v<T>) {
      store_half_vector(items, convert<int32_t>(requantize(result) - shift) ^ flip);
    } else {
      store_half_vector(items, convert<float>(result));
    }
  }
};

// avg of 64-bit integers that lie within 2^33 of `lowest`, as most do. Any other is read as a
// signalling NaN, which raises a flag. Whole numbers convert through the fraction bits of 2^52.
struct SmallInt64Mean {
  using Item = uint64_t;
  using Join = Sum<double>;
  using V = Vec<double>;
  static constexpr uint64_t kTwoToThe52 = 0x4330000000000000, kSignallingNan = 0x7ff0000000000001;
  int64_t lowest;
  Rounding rounding;

  explicit SmallInt64Mean(const Constants& constants)
      : lowest(constants.lowest), rounding(constants.rounding) {}

  static Divisor divisor(int64_t count) { return {Element::of(double(count)), {}}; }

  PYACL_INLINE V read(const uint64_t* items) const {
    const Vec<uint64_t> level = load(items) - uint64_t(lowest);
    return as<double>(level >> 33 == 0 ? level | kTwoToThe52 : splat(kSignallingNan)) -
           (0x1p52 - double(lowest));
  }

  PYACL_INLINE void finish(uint64_t* items, V total, V count, V) const {
    const V shifted = round_lanes(total / count, rounding) + (0x1p52 - double(lowest));
    store(items, as<uint64_t>(shifted) - kTwoToThe52 + uint64_t(lowest));
  }
};

std::optional<ChosenReduction> small_int64_mean(const PoolPlan& plan) {
  Constants constants = constants_for(plan);
  constants.lowest = is_signed_integer(plan.input.dtype) ? -(int64_t{1} << 32) : 0;
  if ((plan.border_value.bits - uint64_t(constants.lowest)) >> 33 != 0) return std::nullopt;
  return {{make_reduction<SmallInt64Mean, Loops::few>(constants), kInvalidFlag}};
}

template <class T>
std::optional<ChosenReduction> mean_of(const PoolPlan& plan) {
  return {{make_reduction<DoubleMean<T>, Loops::few>(constants_for(plan))}};
}

}  // namespace

std::optional<ChosenReduction> double_mean_reduction(const PoolPlan& plan, Care care) {
  const DType dtype = plan.input.dtype;
  if (dtype == DType::f16) return mean_of<Half>(plan);
  if (dtype == DType::bf16) return mean_of<BFloat16>(plan);
  if (dtype == DType::f32) return mean_of<float>(plan);
  // Sums must be exact, and a quotient must not round to a tie that it is not.
  const int bits = 8 * size_of(dtype);
  if (bits == 16 && plan.window_taps() < int64_t{1} << (plan.squares ? 21 : 34))
    return mean_of<uint16_t>(plan);
  if (is_float(dtype) || plan.squares || plan.window_taps() >= 1 << 18) return std::nullopt;
  if (bits == 32) return mean_of<uint32_t>(plan);
  return bits == 64 && care == Care::quick ? small_int64_mean(plan) : std::nullopt;
}

}  // namespace pyacl::cpu::PYACL_TARGET
