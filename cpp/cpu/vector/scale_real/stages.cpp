#include "cpu/vector/scale_real/stages.h"

#include "cpu/vector/shuffle_table.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

// Whether the passes along rows and then columns suit StageKind::bilinear.
bool suits_bilinear(const ScalePlan& plan) {
  const auto suits = [](const AxisTaps& taps) { return taps.width == 2 && taps.outside.empty(); };
  // Narrowing lengthens the walk's chain of latencies, so long rows that are each used often are better
  // stored.
  const double growth = double(plan.output.size[kHeight]) / double(plan.input.size[kHeight]);
  const bool narrows = size_of(plan.input.dtype) < real_bytes(plan);
  if (narrows && plan.output.row_length() > 64 && growth > 1.4 && growth != 2) return false;
  return suits(plan.axes[kHeight]) && suits(plan.axes[kWidth]) &&
         kind_along_rows(plan) == StageKind::shuffle && plan.output.row_length() >= lanes(plan);
}

std::vector<Stage> passes_of(const ScalePlan& plan, bool may_fuse) {
  std::vector<Stage> stages;
  for (const ScalePass& pass : plan.passes)
    stages.push_back({pass.axis == kWidth ? kind_along_rows(plan) : StageKind::lines, pass.axis});
  // Unless the height shrinks first, the depth is cheapest on the input, where tiles need no overlap for it.
  // This rule reads only the plan's order, which a part shares.
  if (stages.front().axis == kWidth && stages.back().axis == kDepth)
    std::rotate(stages.begin(), stages.end() - 1, stages.end());
  const size_t count = stages.size();
  if (may_fuse && count > 1 && stages[count - 2].axis == kWidth && stages.back().axis == kHeight &&
      suits_bilinear(plan)) {
    stages.pop_back();
    stages.back().kind = StageKind::bilinear;
  }
  return stages;
}

}  // namespace

// Costs are in shuffles per vector of output.
StageKind kind_along_rows(const ScalePlan& plan) {
  const int64_t inner = plan.input.inner, group = kGroupBytes / real_bytes(plan);
  if (inner >= lanes(plan)) return StageKind::lines;
  const Reach reach(plan.axes[kWidth]);
  const int64_t pixels =
      inner % group == 0 ? 1 : ceil_div(group - 1, inner) + (group % inner != 0 || inner == 1);
  const double shuffles = reach.width * std::clamp(reach.step, 1.0, double(pixels));
  const double transposing = 1.2 * reach.step + reach.width + 2;
  const bool fits = reach.width <= kChunkTaps / 2 && plan.output.row_length() <= 1 << 16 &&
                    plan.input.row_bytes() <= kMaxExtent;
  return fits && shuffles <= transposing ? StageKind::shuffle : StageKind::transpose;
}

// Only StageKind::lines converts as it reads, and only that and StageKind::bilinear as they write.
std::vector<Stage> stages_of(const ScalePlan& plan, bool may_fuse) {
  std::vector<Stage> stages = passes_of(plan, may_fuse);
  const bool converts = size_of(plan.input.dtype) != real_bytes(plan);
  const Stage copy{StageKind::copy, Stage::kNoAxis};
  const StageKind first = stages.front().kind, last = stages.back().kind;
  if (first == StageKind::transpose ||
      (first != StageKind::lines && (converts || plan.input.row_bytes() < kGroupBytes)))
    stages.insert(stages.begin(), copy);
  if (converts && (stages.size() == 1 || last == StageKind::shuffle || last == StageKind::transpose))
    stages.push_back(copy);
  return stages;
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
