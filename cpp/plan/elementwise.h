// Floor, quantize and dequantize. With one Quant their axes mean nothing: any array that folds to rows will
// do, and a row may be longer than kMaxExtent. With several, the width counts those.
#pragma once

#include "core/quant.h"
#include "plan/window.h"

namespace pyacl {

// floor        integers are copied
// quantize     saturate(round(float32(x) / scale) + zero_point); NaN gives zero_point
// dequantize   float32(q - zero_point) * scale, rounded once more for halves; float64 multiplies in float64
PYACL_NAMED_ENUM(Elementwise, floor, quantize, dequantize)

// A plan whose windows are single elements.
struct ElementwisePlan : WindowPlan {
  Elementwise operation;
  std::vector<Quant> quants;
  Rounding rounding;

  Part<ElementwisePlan> part(const Region& region) const;
  ElementwisePlan transposed(const PerAxis<int>&) const { return *this; }  // it has one axis at most
  int64_t table_bytes() const { return int64_t(quants.size() * sizeof(Quant)); }
};

// `dtype` is the result's. Floor reads neither `quants` nor `rounding`.
ElementwisePlan plan_elementwise(Elementwise operation, const Tensor& input, DType dtype,
                                 std::vector<Quant> quants, Rounding rounding);

}  // namespace pyacl
