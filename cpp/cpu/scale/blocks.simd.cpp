// An 8-bit scale whose outputs are the means of 2x2 or 4x4 blocks, as a pooling. The plan's two passes lose
// nothing on such weights, so they come to one mean whose ties go up.
#include "cpu/kernels.h"
#include "cpu/pool/reductions/reductions.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

bool takes_blocks(const AxisTaps& taps, int side) {
  if (taps.width != side || taps.wraps) return false;
  for (int64_t i = 0; i < taps.outputs; ++i)
    if (taps.first[i] != taps.first[0] + side * i) return false;
  return std::all_of(taps.weights.begin(), taps.weights.end(),
                     [=](double weight) { return weight * side == 1; });
}

PoolPlan pooling_of(const ScalePlan& plan, int side) {
  PoolSpec spec;
  spec.input = plan.output;
  spec.input.size[kHeight] *= side;
  spec.input.size[kWidth] *= side;
  spec.mode = PoolMode::avg;
  spec.kernel = spec.stride = {1, side, side};
  spec.rounding = Rounding::half_up;
  return plan_pool(spec);
}

// A unit is a row of the output, as preprocess needs. So no other kernel of pooling will do.
struct ScaleByBlocks : Kernel {
  const ScalePlan& plan;
  const PoolPlan pooling;
  const KernelPtr kernel = reducing<pool::blocks_kernel>(pooling);

  ScaleByBlocks(const ScalePlan& given, int side) : plan(given), pooling(pooling_of(given, side)) {
    units = plan.output.rows();
    unit_nanoseconds = kernel ? kernel->unit_nanoseconds : 0;
    assert(!kernel || kernel->units == units);
  }

  void run(const Buffers& buffers, Range rows) const override {
    const PerAxis<int64_t> corner{0, plan.axes[kHeight].first[0], plan.axes[kWidth].first[0]};
    kernel->run({buffers.input.from(plan.input, 0, corner), buffers.output, {}}, rows);
  }
};

}  // namespace

KernelPtr scale_by_blocks(const ScalePlan& plan) {
  const int side = plan.axes[kWidth].width;
  if (plan.arithmetic != Arithmetic::fixed || plan.passes.size() != 2 || plan.passes[0].clips ||
      !plan.passes[1].clips || (side != 2 && side != 4) || !takes_blocks(plan.axes[kHeight], side) ||
      !takes_blocks(plan.axes[kWidth], side))
    return nullptr;
  auto blocks = std::make_unique<ScaleByBlocks>(plan, side);
  return blocks->kernel ? std::move(blocks) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
