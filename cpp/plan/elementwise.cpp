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

void check_number(DType dtype) {
  if (dtype == DType::boolean) fail<TypeError>("x has dtype bool, but must hold integers or floats");
}

}  // namespace

ElementwisePlan plan_elementwise(Elementwise operation, const Tensor& input, DType dtype,
                                 std::vector<Quant> quants, Rounding rounding) {
  if (int64_t(quants.size()) != input.size[kWidth] || input.size[kDepth] * input.size[kHeight] != 1)
    fail<ValueError>("there must be a Quant for each index of one axis");
  ElementwisePlan plan{{{input, input}, {}, {}}, operation, std::move(quants), rounding};
  plan.axes[kWidth].size = plan.axes[kWidth].outputs = input.size[kWidth];
  switch (operation) {
    case Elementwise::floor: check_number(input.dtype); break;
    case Elementwise::quantize:
      check_number(input.dtype);
      check_quantized("dtype", plan.output.dtype = dtype);
      break;
    case Elementwise::dequantize:
      check_quantized("the dtype of x", input.dtype);
      check_real("dtype", plan.output.dtype = dtype);
  }
  check_bytes(plan.input, "input");
  check_bytes(plan.output, "result");
  return plan;
}

Part<ElementwisePlan> ElementwisePlan::part(const Region& region) const {
  Part<ElementwisePlan> part{{*this, operation, {}, rounding}, {}};
  part.sources = part.plan.cut_to(region);
  part.plan.quants.assign(quants.begin() + region.ranges[kWidth].begin,
                          quants.begin() + region.ranges[kWidth].end);
  return part;
}

}  // namespace pyacl
