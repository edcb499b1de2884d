// Pad: windows of one tap. Output `i` of an axis reads source_index(i - before, size, border).
#pragma once

#include "plan/window.h"

namespace pyacl {

struct PadPlan : Plan {
  PerAxis<WindowAxis> axes;
  Border border;
  Element border_value;

  Part<PadPlan> part(const Region& region) const;
};

PadPlan plan_pad(const Tensor& input, const PerAxis<Margins>& margins, Border border, Element border_value);

}  // namespace pyacl
