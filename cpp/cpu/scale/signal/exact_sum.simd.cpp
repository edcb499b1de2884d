#include "cpu/scale/signal/exact_sum.h"

#include "cpu/scalar/present_mean.h"
#include "plan/scale/passes.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

// ScalePass's sum, with its bias spread over the taps.
template <class Tap>
Element byte_sum(const ScalePlan& plan, const OutputTaps& taps, const Tap& tap) {
  const int shift = plan.passes.front().shift, middle = plan.input.dtype == DType::i8 ? 0 : 128;
  int64_t sum = rounded_weight(taps.outside * (plan.border_value - middle), shift);
  for (int64_t k = 0; k < taps.count; ++k)
    sum += rounded_weight(taps.weights[k], shift) * int8_t(int(*tap(k)) - middle);
  return Element::of(
      uint8_t(std::clamp<int64_t>((sum + (int64_t{1} << shift >> 1)) >> shift, -128, 127) + middle));
}

template <class T, class Tap>
Element real_sum(const ScalePlan& plan, const OutputTaps& taps, const Tap& tap) {
  constexpr int64_t kChunkTaps = 64;
  double sum = 0, least = INFINITY, greatest = -INFINITY;
  bool has_nan = false;
  const auto add = [&](double& total, double weight, double value) {
    if (weight == 0) return;
    total += weight * value, has_nan |= value != value;
    least = std::min(least, value), greatest = std::max(greatest, value);
  };
  add(sum, taps.outside, plan.border_value);
  for (int64_t begin = 0; begin < taps.count; begin += kChunkTaps) {
    double chunk = 0;
    for (int64_t k = begin; k < std::min(begin + kChunkTaps, taps.count); ++k)
      add(chunk, taps.weights[k], double(*reinterpret_cast<const T*>(tap(k))));
    sum += chunk;
  }
  if (!has_nan && least == greatest) sum = least;
  // Rounding alone could take a mean of the largest finite values to infinity.
  if (!plan.has_negative_weights() && sum == sum) sum = std::clamp(sum, least, greatest);
  return plan.stored(sum);
}

Element exact_sum(const ScalePlan& plan, const OutputTaps& taps, Line source) {
  const int64_t size = plan.input.size[plan.passes.front().axis];
  const auto tap = [&](int64_t k) {
    return source.at(taps.first + k < size ? taps.first + k : taps.first + k - size);
  };
  if (plan.arithmetic == Arithmetic::fixed) return byte_sum(plan, taps, tap);
  if (!plan.nodata)
    return with_type(plan.input.dtype,
                     [&](auto tag) { return real_sum<typename decltype(tag)::type>(plan, taps, tap); });
  scalar::PresentMean mean(plan);
  mean.add(taps.outside, plan.border_element);
  for (int64_t k = 0; k < taps.count; ++k) mean.add(taps.weights[k], tap(k));
  return mean.result();
}

}  // namespace

void write_exact_sum(const ScalePlan& plan, const OutputTaps& taps, Line source, std::byte* target) {
  const Element result = exact_sum(plan, taps, source);
  std::memcpy(target, &result.bits, size_of(plan.output.dtype));
}

}  // namespace pyacl::cpu::PYACL_TARGET::signal
