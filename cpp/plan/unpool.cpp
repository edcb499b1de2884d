#include "plan/unpool.h"

namespace pyacl {

UnpoolPlan plan_unpool(const Tensor& input, const PerAxis<int64_t>& size) {
  check_tensor(input, "input");
  if (input.dtype == DType::boolean)
    fail<TypeError>("y has dtype bool, but must hold numbers: convert it to uint8");
  UnpoolPlan plan{{{input, input, IndexUse::read}}};
  for (int axis = 0; axis < 3; ++axis) check_extent("size", axis, size[axis], 1);
  plan.output.size = size;
  check_tensor(plan.output, "result");
  return plan;
}

void UnpoolPlan::refuse_index(int64_t index) const {
  fail<ValueError>("indices holds ", index, ", which is out of range: size allows 0 to ", positions() - 1);
}

}  // namespace pyacl
