#include "plan/pad.h"

namespace pyacl {

PadPlan plan_pad(const Tensor& input, const PerAxis<Margins>& margins, Border border, Element border_value) {
  check_tensor(input, "input");
  if (border == Border::exclude) fail<ValueError>("border is 'exclude', which has nothing to pad with");
  PadPlan plan{};
  plan.input = plan.output = input;
  plan.border_value = border_value;
  for (int index = 0; index < 3; ++index) {
    WindowAxis& axis = plan.axes[index];
    axis.size = input.size[index];
    axis.border = border;
    axis.before = margins[index].before;
    axis.after = margins[index].after;
    check_extent("padding", index, axis.before, 0);
    check_extent("padding", index, axis.after, 0);
    plan.output.size[index] = axis.outputs = axis.before + axis.size + axis.after;
  }
  check_tensor(plan.output, "result");
  return plan;
}

Part<PadPlan> PadPlan::part(const Region& region) const {
  Part<PadPlan> part{*this, {}};
  part.sources = part.plan.cut_to(region);
  return part;
}

PadPlan PadPlan::transposed(const PerAxis<int>& order) const {
  PadPlan plan = *this;
  plan.transpose(order);
  return plan;
}

}  // namespace pyacl
