#include "cpu/elementwise/elementwise.h"

#include "core/convert.h"
#include "cpu/kernels.h"

namespace pyacl::cpu::scalar {
namespace {

template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T>
void floor_run(const ElementwisePlan&, Quants, const void* input, void* output, int64_t count) {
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
void quantize_run(const ElementwisePlan& plan, Quants quants, const void* input, void* output,
                  int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const float levels = float(static_cast<const From*>(input)[i]) / *quants.from(i).scales;
    const float rounded = levels != levels ? 0 : round_to_integer(levels, plan.rounding);
    static_cast<To*>(output)[i] = saturate<To>(rounded + float(*quants.from(i).zero_points));
  }
}

template <class From, class To>
void dequantize_run(const ElementwisePlan&, Quants quants, const void* input, void* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto levels = RealOf<To>(static_cast<const From*>(input)[i] - *quants.from(i).zero_points);
    static_cast<To*>(output)[i] = To(levels * *quants.from(i).scales);
  }
}

void cast(DType from, const std::byte* source, DType to, std::byte* target, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    Element element;
    std::memcpy(&element.bits, source + i * size_of(from), size_of(from));
    if (from != to) element = converted(element, from, to);
    std::memcpy(target + i * size_of(to), &element.bits, size_of(to));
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

ByteLoops byte_loops() {
  ByteLoops loops{};
  loops.cast = cast;
  return loops;
}

KernelPtr elementwise(const ElementwisePlan& plan) { return elementwise_kernel(plan, choose_run(plan), 2); }

}  // namespace pyacl::cpu::scalar
