#include "cpu/vector/scale_signal/exact_sum.h"

#include "plan/scale/passes.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

template <class T>
T exact_sum(const ScalePlan& plan, const OutputTaps& taps, Line source) {
  const ScalePass& pass = plan.passes.front();
  const int64_t size = plan.input.size[pass.axis];
  const auto tap = [&](int64_t k) {
    const int64_t index = taps.first + k;
    return *reinterpret_cast<const T*>(source.at(index < size ? index : index - size));
  };
  if constexpr (sizeof(T) == 1) {
    // ScalePass's sum, with its bias spread over the taps.
    constexpr int middle = std::is_signed_v<T> ? 0 : 128;
    int64_t sum = rounded_weight(taps.outside * (plan.border_value - middle), pass.shift);
    for (int64_t k = 0; k < taps.count; ++k)
      sum += rounded_weight(taps.weights[k], pass.shift) * (tap(k) - middle);
    return T(std::clamp<int64_t>((sum + (int64_t{1} << pass.shift >> 1)) >> pass.shift, -128, 127) + middle);
  } else {
    constexpr int64_t kChunkTaps = 64;
    double sum = taps.outside == 0 ? 0 : taps.outside * plan.border_value;
    for (int64_t begin = 0; begin < taps.count; begin += kChunkTaps) {
      double chunk = 0;
      for (int64_t k = begin; k < std::min(begin + kChunkTaps, taps.count); ++k)
        if (taps.weights[k] != 0) chunk += taps.weights[k] * double(tap(k));
      sum += chunk;
    }
    if constexpr (std::is_integral_v<T>) {
      return saturate<T>(std::nearbyint(sum));
    } else {
      return T(std::conditional_t<is_half_v<T>, float, T>(sum));
    }
  }
}

}  // namespace

void write_exact_sum(const ScalePlan& plan, const OutputTaps& taps, Line source, std::byte* target) {
  with_type(plan.input.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    *reinterpret_cast<T*>(target) = exact_sum<T>(plan, taps, source);
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET::signal
