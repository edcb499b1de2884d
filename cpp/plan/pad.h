// Pad: windows of one tap. Output `i` of an axis reads source(i - before).
#pragma once

#include "plan/window.h"

namespace pyacl {

struct PadPlan : WindowPlan {
  Part<PadPlan> part(const Region& region) const;
  PadPlan transposed(const PerAxis<int>& order) const;
};

PadPlan plan_pad(const Tensor& input, const PerAxis<Margins>& margins, Border border, Element border_value);

}  // namespace pyacl
