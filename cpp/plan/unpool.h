// Unpool: each input element goes to its index within the output's spatial axes, in zeros. Indices
// are int64 and shaped like the input. Of equal indices, the last in row-major order wins.
#pragma once

#include "plan/plan.h"

namespace pyacl {

struct UnpoolPlan : WholeImagePlan {
  int64_t positions() const { return output.size[0] * output.size[1] * output.size[2]; }

  // Back ends check every index before they write anything.
  [[noreturn]] void refuse_index(int64_t index) const;
};

UnpoolPlan plan_unpool(const Tensor& input, const PerAxis<int64_t>& size);

}  // namespace pyacl
