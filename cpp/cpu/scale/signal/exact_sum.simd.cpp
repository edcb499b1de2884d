#include "cpu/scale/signal/exact_sum.h"

#include "cpu/scalar/nodata_mean.h"
#include "plan/scale/passes.h"
#include "plan/scale/signal.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

// As in AxisTaps.
struct OutputTaps {
  int64_t first, count;
  const double* weights;
  double outside;
};

// As Arithmetic::fixed says.
template <class T, class Tap>
Element byte_sum(const ScalePlan& plan, const ScalePass& pass, const int32_t* weights, int64_t sum,
                 int64_t count, const Tap& tap) {
  constexpr int kOffset = std::is_signed_v<T> ? 128 : 0;
  for (int64_t k = 0; k < count; ++k)
    sum += int64_t{weights[k]} * (*reinterpret_cast<const T*>(tap(k)) + kOffset);
  const int64_t level =
      ((sum + (int64_t{1} << pass.shift >> 1)) >> pass.shift) - (int64_t{kOffset} << plan.fraction_bits);
  if (pass.clips) return Element::of(T(std::clamp<int64_t>(level, -kOffset, 255 - kOffset)));
  const float centred = std::ldexp(float(level), -plan.fraction_bits) - float(plan.requant.input_zero);
  return Element::of(plan.requant.store<T>(centred, Rounding::half_even));
}

template <class T, class Tap>
Element real_sum(const ScalePlan& plan, const OutputTaps& taps, const Tap& tap) {
  constexpr int64_t kChunkTaps = 64;
  double sum = 0, least = INFINITY, greatest = -INFINITY;
  bool has_nan = false;
  const auto add = [&](double& total, double weight, double value) {
    if (weight == 0) return;
    total += weight * value;
    has_nan |= value != value;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  };
  add(sum, taps.outside, plan.border_value);
  for (int64_t begin = 0; begin < taps.count; begin += kChunkTaps) {
    double chunk = 0;
    for (int64_t k = begin; k < std::min(begin + kChunkTaps, taps.count); ++k)
      add(chunk, taps.weights[k], double(*reinterpret_cast<const T*>(tap(k))));
    sum += chunk;
  }
  if (!plan.is_mean) return plan.stored(sum);
  if (!has_nan && least == greatest) sum = least;
  // Rounding alone could take a mean of the largest finite values to infinity.
  if (!plan.has_negative_weights() && sum == sum) sum = std::clamp(sum, least, greatest);
  return plan.stored(sum);
}

}  // namespace

void ExactRows::tabulate(Range outputs) {
  if (outputs.size() <= 0 || (outputs.begin == outputs_.begin && outputs.end == outputs_.end)) return;
  pyacl::tabulate(plan_.axes[plan_.signal_axis()], outputs_ = outputs, taps, room_);
  if (plan_.arithmetic == Arithmetic::fixed) round_signal_weights(plan_, taps, pass);
}

void ExactRows::write(int64_t output, Line source, std::byte* target) const {
  assert(output >= outputs_.begin && output < outputs_.end);
  const int64_t i = output - outputs_.begin;
  const OutputTaps row{taps.first[i], taps.count[i], &taps.weights[i * taps.width], taps.outside_of(i)};
  const auto tap = [&](int64_t k) {
    return source.at(row.first + k < taps.size ? row.first + k : row.first + k - taps.size);
  };
  Element result;
  if (plan_.arithmetic == Arithmetic::fixed) {
    const auto sum =
        plan_.input.dtype == DType::i8 ? byte_sum<int8_t, decltype(tap)> : byte_sum<uint8_t, decltype(tap)>;
    result =
        sum(plan_, pass, &pass.weights[i * taps.width], pass.is_centred ? pass.bias[i] : 0, row.count, tap);
  } else if (plan_.nodata) {
    scalar::NodataMean mean(plan_);
    mean.add(row.outside, plan_.border_element);
    for (int64_t k = 0; k < row.count; ++k) mean.add(row.weights[k], tap(k));
    result = mean.result();
  } else {
    result = with_type(plan_.input.dtype,
                       [&](auto tag) { return real_sum<typename decltype(tag)::type>(plan_, row, tap); });
  }
  copy_few<8>(target, &result.bits, size_of(plan_.output.dtype));
}

}  // namespace pyacl::cpu::PYACL_TARGET::signal
