#include "plan/pad.h"

namespace pyacl {

PadPlan plan_pad(const Tensor& input, const PerAxis<Margins>& margins, Border border, Element border_value) {
  check_tensor(input, "input");
  if (border == Border::exclude) {
    fail<ValueError>(
        "border='exclude' has nothing to pad with: use 'constant', 'replicate', 'reflect', "
        "'symmetric' or 'wrap'");
  }
  PadPlan plan{{input, input}, {}, border, border_value};
  for (int index = 0; index < 3; ++index) {
    WindowAxis& axis = plan.axes[index];
    axis.size = input.size[index];
    axis.before = margins[index].before;
    axis.after = margins[index].after;
    check_extent("padding", index, axis.before, 0);
    check_extent("padding", index, axis.after, 0);
    plan.output.size[index] = axis.outputs = axis.before + axis.size + axis.after;
  }
  check_tensor(plan.output, "result");
  return plan;
}

Part<PadPlan> PadPlan::part(const Region& region) const { return part_by_windows(*this, region); }

}  // namespace pyacl
