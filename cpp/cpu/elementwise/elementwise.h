// Applies a function of one run of elements to a whole tensor.
#pragma once

#include "cpu/kernel.h"
#include "plan/elementwise.h"

namespace pyacl::cpu {

// Element i has those at `i * step`. The step is 1, or 0 with kSpare equal ones. So many more may be read.
struct Quants {
  static constexpr int kSpare = 16;
  const float* scales;
  const int32_t* zero_points;
  int64_t step;

  Quants from(int64_t i) const { return {scales + i * step, zero_points + i * step, step}; }
};

using ElementwiseRun = void (*)(const ElementwisePlan& plan, Quants quants, const void* input, void* output,
                                int64_t count);

KernelPtr elementwise_kernel(const ElementwisePlan& plan, ElementwiseRun run, double element_nanoseconds);

// Calls `body(Tag<T>{})` with one of the four types that hold quantized data.
template <class Body>
auto with_quantized_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::u8: return body(Tag<uint8_t>{});
    case DType::i8: return body(Tag<int8_t>{});
    case DType::u16: return body(Tag<uint16_t>{});
    default: return body(Tag<int16_t>{});
  }
}

}  // namespace pyacl::cpu
