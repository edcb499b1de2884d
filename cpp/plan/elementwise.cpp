#include "plan/elementwise.h"

namespace pyacl {
namespace {

void check_quantized(const char* argument, DType dtype) {
  if (is_float(dtype) || dtype == DType::boolean || size_of(dtype) > 2) {
    fail<TypeError>(argument, " is ", numpy_name(dtype),
                    ", but quantized data is uint8, int8, uint16 or int16");
  }
}

void check_real(const char* argument, DType dtype) {
  if (!is_float(dtype)) {
    fail<TypeError>(argument, " is ", numpy_name(dtype),
                    ", but must be float16, bfloat16, float32 or float64");
  }
}

ElementwisePlan make_plan(const Tensor& input, DType dtype, Elementwise operation, Quant quant,
                          Rounding rounding) {
  ElementwisePlan plan{{{input, input}}, operation, quant, rounding};
  plan.output.dtype = dtype;
  check_bytes(plan.input, "input");
  check_bytes(plan.output, "result");
  return plan;
}

}  // namespace

ElementwisePlan plan_floor(const Tensor& input) {
  if (input.dtype == DType::boolean) fail<TypeError>("x has dtype bool, but must hold integers or floats");
  return make_plan(input, input.dtype, Elementwise::floor, {}, Rounding::half_even);
}

ElementwisePlan plan_quantize(const Tensor& input, Quant quant, DType dtype, Rounding rounding) {
  if (input.dtype == DType::boolean) fail<TypeError>("x has dtype bool, but must hold integers or floats");
  check_quantized("dtype", dtype);
  return make_plan(input, dtype, Elementwise::quantize, quant, rounding);
}

ElementwisePlan plan_dequantize(const Tensor& input, Quant quant, DType dtype) {
  check_quantized("the dtype of x", input.dtype);
  check_real("dtype", dtype);
  return make_plan(input, dtype, Elementwise::dequantize, quant, Rounding::half_even);
}

}  // namespace pyacl
