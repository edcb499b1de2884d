#include "cpu/scale/real/stages.h"

#include "cpu/common/shuffle_table.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr double kMaxTransposedBytes = 768 << 10;  // of the taps of one output
constexpr double kMaxShuffledLanes = 1 << 19;      // of a ShuffleTable

bool is_real(const ScalePlan& plan) {
  return plan.input.dtype == (real_bytes(plan) == 4 ? DType::f32 : DType::f64);
}

// Whether the passes along rows and then columns suit StageKind::bilinear.
bool suits_bilinear(const ScalePlan& plan) {
  const auto suits = [](const AxisTaps& taps) { return taps.width == 2 && taps.outside.empty(); };
  if (!is_real(plan) && (real_bytes(plan) == 8 || plan.has_negative_weights())) return false;
  return plan.is_mean && suits(plan.axes[kHeight]) && suits(plan.axes[kWidth]) &&
         kind_along_rows(plan) == StageKind::shuffle && plan.output.row_length() >= lanes(plan);
}

std::vector<int> order_of(const ScalePlan& plan) {
  std::vector<int> order;
  for (const ScalePass& pass : plan.passes) order.push_back(pass.axis);
  if (plan.keeps_order) return order;
  // What shrinks goes before what grows. Rows are dearest to weigh along, so they go last of the one and
  // first of the other. Unless another axis shrinks, the depth is cheapest on the input, where tiles need no
  // overlap for it.
  const auto shrinks = [&](int axis) {
    return plan.axes[axis].box.stop - plan.axes[axis].box.start > double(plan.axes[axis].outputs);
  };
  const auto rank = [&](int axis) {
    if (shrinks(axis) || (axis == kDepth && !shrinks(kHeight) && !shrinks(kWidth))) return axis;
    return 2 * kWidth + 1 - axis;
  };
  std::sort(order.begin(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
  return order;
}

std::vector<Stage> passes_of(const ScalePlan& plan, StageKind along_rows, bool may_fuse) {
  std::vector<Stage> stages;
  for (int axis : order_of(plan)) stages.push_back({axis == kWidth ? along_rows : StageKind::lines, axis});
  const size_t count = stages.size();
  if (may_fuse && count > 1 && stages[count - 2].axis == kWidth && stages.back().axis == kHeight &&
      suits_bilinear(plan)) {
    stages.pop_back();
    stages.back().kind = StageKind::bilinear;
  }
  return stages;
}

}  // namespace

double shuffles_per_vector(const ScalePlan& plan, int real_bytes) {
  const Reach reach(plan.axes[kWidth]);
  const int64_t inner = plan.input.inner, group = kNarrowWindowBytes / real_bytes;
  const int64_t pixels =
      inner % group == 0 ? 1 : ceil_div(group - 1, inner) + (group % inner != 0 || inner == 1);
  // A wide window holds a tap for every lane up to a step of 2.
  const double windows = !kHasWideWindows  ? reach.step
                         : reach.step <= 2 ? 1
                                           : (kIsNeon ? 0.8 : 0.6) * reach.step;
  return reach.width * std::clamp(windows, 1.0, double(pixels));
}

// Costs are in shuffles per vector of output.
StageKind kind_along_rows(const ScalePlan& plan) {
  const int64_t inner = plan.input.inner;
  if (inner >= lanes(plan)) return StageKind::lines;
  const Reach reach(plan.axes[kWidth]);
  if (reach.width * double(inner * kCacheLine) > kMaxTransposedBytes) return StageKind::lines;
  const double shuffles = shuffles_per_vector(plan, real_bytes(plan));
  const double transposing = (1.2 * reach.step + reach.width + 2) * (kVectorBytes == 64 ? 1.4 : 1);
  const bool fits = reach.width <= kChunkTaps &&
                    shuffles * double(plan.output.row_length()) <= kMaxShuffledLanes &&
                    plan.input.row_bytes() <= kMaxExtent;
  if (fits && shuffles <= transposing) return StageKind::shuffle;
  // Either way lanes stay empty: those of missing channels, or of missing rows.
  return 2 * plan.output.rows() <= inner ? StageKind::lines : StageKind::transpose;
}

std::vector<Stage> stages_of(const ScalePlan& plan, bool may_fuse) {
  std::vector<Stage> stages = passes_of(plan, kind_along_rows(plan), may_fuse);
  const bool converts = !is_real(plan);
  const auto cannot_convert = [&](StageKind kind) {
    return converts &&
           (kind == StageKind::shuffle || (kind == StageKind::lines && !has_usual_precision(plan)));
  };
  const StageKind first = stages.front().kind, last = stages.back().kind;
  const bool shuffles_first = first == StageKind::shuffle || first == StageKind::bilinear;
  const Stage move{StageKind::copy, Stage::kNoAxis};
  const bool has_windows = (!converts || (kHasWholeWindows && real_bytes(plan) == 4)) &&
                           plan.input.row_length() * real_bytes(plan) >= kNarrowWindowBytes;
  if (shuffles_first ? !has_windows : cannot_convert(first)) stages.insert(stages.begin(), move);
  if (cannot_convert(last) || (converts && stages.size() == 1 && last == StageKind::lines))
    stages.push_back(move);
  return stages;
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
