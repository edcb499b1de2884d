// Applies a function of one run of elements to a whole tensor.
#pragma once

#include "cpu/kernel.h"
#include "plan/elementwise.h"

namespace pyacl::cpu {

using ElementwiseRun = void (*)(const ElementwisePlan& plan, const void* input, void* output, int64_t count);

std::unique_ptr<Kernel> elementwise_kernel(const ElementwisePlan& plan, ElementwiseRun run,
                                           double element_nanoseconds);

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
