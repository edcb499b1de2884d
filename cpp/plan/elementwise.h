// Floor, quantize and dequantize. Their axes mean nothing: any array that folds to rows will do,
// and a row may be longer than kMaxExtent.
#pragma once

#include "core/quant.h"
#include "plan/plan.h"

namespace pyacl {

// floor        integers are copied
// quantize     saturate(round(float32(x) / scale) + zero_point); NaN gives zero_point
// dequantize   float32(q - zero_point) * scale, rounded once more for halves; float64 multiplies in float64
PYACL_NAMED_ENUM(Elementwise, floor, quantize, dequantize)

struct ElementwisePlan : WholeImagePlan {
  Elementwise operation;
  Quant quant;
  Rounding rounding;
};

// `dtype` is the result's. Floor reads neither `quant` nor `rounding`.
ElementwisePlan plan_elementwise(Elementwise operation, const Tensor& input, DType dtype, Quant quant,
                                 Rounding rounding);

}  // namespace pyacl
