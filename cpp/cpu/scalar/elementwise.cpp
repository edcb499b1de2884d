#include "cpu/geometry/elementwise.h"
#include "cpu/targets.h"

namespace pyacl::cpu::scalar {
namespace {

template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
void floor_run(const ElementwisePlan&, const void* input, void* output, int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    std::memmove(output, input, count * sizeof(T));
  } else {
    const T* x = static_cast<const T*>(input);
    T* y = static_cast<T*>(output);
    for (int64_t i = 0; i < count; ++i) {
      const RealOf<T> value = x[i];
      y[i] = value != value ? x[i] : T(std::floor(value));
    }
  }
}

template <class From, class To>
void quantize_run(const ElementwisePlan& plan, const void* input, void* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float levels = float(static_cast<const From*>(input)[i]) / plan.quant.scale;
    const float rounded = levels != levels ? 0 : round_to_integer(levels, plan.rounding);
    static_cast<To*>(output)[i] = saturate<To>(rounded + float(plan.quant.zero_point));
  }
}

template <class From, class To>
void dequantize_run(const ElementwisePlan& plan, const void* input, void* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto levels = RealOf<To>(static_cast<const From*>(input)[i] - plan.quant.zero_point);
    static_cast<To*>(output)[i] = To(levels * plan.quant.scale);
  }
}

ElementwiseRun choose_run(const ElementwisePlan& plan) {
  const bool quantizes = plan.operation == Elementwise::quantize;
  return with_type(quantizes ? plan.input.dtype : plan.output.dtype, [&](auto tag) -> ElementwiseRun {
    using T = typename decltype(tag)::type;
    if (plan.operation == Elementwise::floor) return floor_run<T>;
    return with_quantized_type(quantizes ? plan.output.dtype : plan.input.dtype, [&](auto stored) {
      using Stored = typename decltype(stored)::type;
      if constexpr (!std::is_integral_v<T>) {
        if (!quantizes) return dequantize_run<Stored, T>;
      }
      return quantize_run<T, Stored>;
    });
  });
}

}  // namespace

ByteLoops byte_loops() { return {}; }

KernelTable<ElementwisePlan> elementwise_kernels() {
  return {{"elementwise", [](const ElementwisePlan&) { return true; },
           [](const ElementwisePlan& plan) { return elementwise_kernel(plan, choose_run(plan), 2); }}};
}

}  // namespace pyacl::cpu::scalar
