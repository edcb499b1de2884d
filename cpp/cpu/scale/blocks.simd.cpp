// A scale whose outputs are the means of small square blocks, as a pooling.
#include "cpu/kernels.h"
#include "cpu/pool/reductions/reductions.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

bool takes_blocks(const AxisTaps& taps, int side) {
  if (taps.width != side || taps.wraps || !taps.outside.empty()) return false;
  for (int64_t i = 0; i < taps.outputs; ++i)
    if (taps.first[i] != taps.first[0] + side * i) return false;
  return std::all_of(taps.weights.begin(), taps.weights.end(),
                     [=](double weight) { return std::abs(weight * side - 1) < 1e-14; });
}

// Whether the pooling keeps the scale's promises. Passes lose nothing on halves and quarters, and flat floats
// stay flat. A mean of nine integers is further from a tie than fixed point or float32 errs.
bool pools_alike(const ScalePlan& plan, int side) {
  if (plan.passes.size() != 2 || plan.requant.changes_values() || plan.nodata) return false;
  if (plan.arithmetic == Arithmetic::fixed)
    return !plan.passes[0].clips && plan.passes[1].clips && side >= 2 && side <= 4;
  const DType dtype = plan.input.dtype;
  if (!plan.is_mean || size_of(dtype) > (is_float(dtype) ? 4 : 2)) return false;
  return side == 2 || side == 4 || (side == 3 && size_of(dtype) == 2);
}

PoolPlan pooling_of(const ScalePlan& plan, int side) {
  PoolSpec spec;
  spec.input = plan.output;
  spec.input.size[kHeight] *= side;
  spec.input.size[kWidth] *= side;
  spec.mode = PoolMode::avg;
  spec.kernel = spec.stride = {1, side, side};
  spec.rounding = plan.arithmetic == Arithmetic::fixed ? Rounding::half_up : Rounding::half_even;
  return plan_pool(spec);
}

// A unit is some rows of the output, as preprocess needs. So no other kernel of pooling will do.
struct ScaleByBlocks : Kernel {
  const ScalePlan& plan;
  const PoolPlan pooling;
  const KernelPtr kernel = reducing<pool::blocks_kernel>(pooling);

  ScaleByBlocks(const ScalePlan& given, int side) : plan(given), pooling(pooling_of(given, side)) {
    if (!kernel) return;
    units = kernel->units;
    rows_per_unit = kernel->rows_per_unit;
    unit_nanoseconds = kernel->unit_nanoseconds;
  }

  void run(const Buffers& buffers, Range rows) const override {
    const PerAxis<int64_t> corner{0, plan.axes[kHeight].first[0], plan.axes[kWidth].first[0]};
    kernel->run({buffers.input.from(plan.input, 0, corner), buffers.output, {}}, rows);
  }
};

}  // namespace

KernelPtr scale_by_blocks(const ScalePlan& plan) {
  const int side = plan.axes[kWidth].width;
  if (!pools_alike(plan, side) || !takes_blocks(plan.axes[kHeight], side) ||
      !takes_blocks(plan.axes[kWidth], side))
    return nullptr;
  auto blocks = std::make_unique<ScaleByBlocks>(plan, side);
  return blocks->kernel ? std::move(blocks) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
