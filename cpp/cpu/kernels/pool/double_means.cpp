// avg and l2 in float64 totals, for windows and values that narrower totals cannot take.
#include "cpu/kernels/pool/reductions.h"
#include "cpu/kernels/pool/sweeps.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/rounding.h"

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

  PYACL_NOINLINE void finish(T* items, V total, V count, V) const {
    const V mean = total / count, result = squares ? sqrt(mean) : mean;
    if constexpr (std::is_integral_v<T>) {
      store_half_vector(items, convert<int32_t>(requantize(result) - shift) ^ flip);
    } else {
      store_half_vector(items, convert<float>(result));
    }
  }
};

template <class T>
std::optional<ChosenReduction> mean_of(const PoolPlan& plan) {
  return {{make_reduction<DoubleMean<T>, Loops::few>(constants_for(plan))}};
}

}  // namespace

std::optional<ChosenReduction> double_mean_reduction(const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  if (dtype == DType::f16) return mean_of<Half>(plan);
  if (dtype == DType::bf16) return mean_of<BFloat16>(plan);
  if (dtype == DType::f32) return mean_of<float>(plan);
  // Sums must be exact, and a quotient must not round to a tie that it is not.
  const int bits = 8 * size_of(dtype);
  if (bits == 16 && plan.window_taps() < int64_t{1} << (plan.mode == PoolMode::l2 ? 21 : 34))
    return mean_of<uint16_t>(plan);
  if (bits == 32 && plan.window_taps() < 1 << 18 && plan.mode == PoolMode::avg)
    return mean_of<uint32_t>(plan);
  return std::nullopt;
}

}  // namespace pyacl::cpu::PYACL_TARGET
