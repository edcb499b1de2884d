// A scale whose plan is staged: a load, an engine that knows only the working dtype, and a store.
//
//   input --load--> working dtype --engine--> working dtype --store--> output
//
// Blocks keeps that small, unless a few outputs read a large input. Then the first pass takes the input in
// slabs that are cut across it, and only what it leaves is held whole.
#include "cpu/common/lines.h"
#include "cpu/select.h"
#include "cpu/wrappers/alpha.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

bool loads(const ScalePlan& plan) { return plan.alpha_channels || plan.input.dtype != plan.working_dtype; }
bool stores(const ScalePlan& plan) { return plan.alpha_channels || plan.output.dtype != plan.working_dtype; }

// The working plan's input in the slabs' shape, or nothing if it is loaded whole.
std::optional<Tensor> slab_of(const ScalePlan& plan) {
  Tensor slab = plan.input;
  slab.dtype = plan.working_dtype;
  // Only then does the engine itself keep the working dtype between its passes.
  const bool may_split =
      slab.dtype == DType::f64 || (slab.dtype == DType::f32 && plan.gain <= ScalePlan::kMaxFloatGain);
  if (!loads(plan) || !may_split || plan.passes.size() < 2 || slab.bytes() <= tuning::kMostBlockBytes)
    return std::nullopt;
  slab.outer = 1;
  for (const int axis : {kDepth, kHeight, kWidth}) {
    const int64_t least =
        axis == kWidth ? ceil_div(tuning::kCacheLine, plan.input.inner * size_of(plan.input.dtype)) : 1;
    while (axis != plan.passes.front().axis && slab.bytes() > tuning::kBlockBytes &&
           slab.size[axis] >= 2 * least)
      slab.size[axis] = ceil_div(slab.size[axis], 2);
  }
  return slab;
}

class StagedScale : public Kernel {
 public:
  explicit StagedScale(const ScalePlan& plan) : plan_(plan), size_(size_of(plan.working_dtype)) {
    ScalePlan working = plan.working();
    if (const std::optional<Tensor> slab = slab_of(plan)) {
      first_pass_.emplace(working.with_passes({0, 1}, *slab));
      const int axis = plan.passes.front().axis;
      Tensor passed = working.input;
      passed.size[axis] = plan.output.size[axis];
      working = working.with_passes({1, int64_t(plan.passes.size())}, passed);
    }
    engine_.emplace(std::move(working));
    units = 1;
    rows_per_unit = plan.output.size[kHeight];
    unit_nanoseconds =
        engine_->nanoseconds() + 0.05 * size_ * double(plan.input.elements() + plan.output.elements());
    name = engine_->kernel->name;
  }

  int64_t table_bytes() const override {
    return engine_->table_bytes() + (first_pass_ ? first_pass_->table_bytes() : 0);
  }

  void run(const Buffers& buffers, Range) const override {
    const ScalePlan& working = engine_->plan;
    ScratchLayout layout;
    const int64_t input = layout.add(loads(plan_) ? working.input.bytes() : 0),
                  output = layout.add(stores(plan_) ? working.output.bytes() : 0);
    const HeldScratch memory(layout.bytes);
    const Buffers staged{loads(plan_) ? View::dense(memory.at(input), working.input) : buffers.input,
                         stores(plan_) ? View::dense(memory.at(output), working.output) : buffers.output,
                         {}};
    if (first_pass_) {
      run_first_pass(buffers.input, staged.input);
    } else if (loads(plan_)) {
      load(plan_.input, buffers.input, staged.input.data);
    }
    cpu::run(*engine_->kernel, staged);
    if (stores(plan_)) store(staged.output.data, buffers.output);
    if (plan_.has_constant_border() && plan_.arithmetic == Arithmetic::nearest) write_border(buffers.output);
  }

 private:
  void run_first_pass(const View& input, const View& passed) const {
    const Tensor &whole = plan_.input, &slab = first_pass_->plan.input;
    Tensor grid{whole.dtype, whole.outer}, part = slab;
    part.dtype = whole.dtype;
    for (const int axis : {kDepth, kHeight, kWidth})
      grid.size[axis] = ceil_div(whole.size[axis], slab.size[axis]);
    const auto run_slab = [&](int64_t index, std::byte* values) {
      const RowCursor at(grid, index / grid.size[kWidth]);
      const PerAxis<int64_t> place{at.depth, at.height, index % grid.size[kWidth]};
      // The last slab of an axis starts early enough to be whole, and keeps only its own results.
      PerAxis<int64_t> first, skipped;
      Tensor own = first_pass_->plan.output;
      for (const int axis : {kDepth, kHeight, kWidth}) {
        first[axis] = std::min(place[axis] * slab.size[axis], whole.size[axis] - slab.size[axis]);
        own.size[axis] -= skipped[axis] = place[axis] * slab.size[axis] - first[axis];
      }
      load(part, input.from(whole, at.outer, first), values);
      const View results = View::dense(values + round_up(slab.bytes(), 64), first_pass_->plan.output);
      cpu::run(*first_pass_->kernel, {View::dense(values, slab), results, {}});
      copy(own, passed.from(own, at.outer, first).from(own, 0, skipped), results.from(own, 0, skipped));
    };
    parallel_for(grid.elements(), first_pass_->nanoseconds() + 0.05 * double(slab.bytes()), [&](Range slabs) {
      const HeldScratch memory(round_up(slab.bytes(), 64) + first_pass_->plan.output.bytes());
      for (int64_t index = slabs.begin; index < slabs.end; ++index) run_slab(index, memory.at(0));
    });
  }

  bool weighs_bytes() const { return plan_.alpha_channels && size_ == 1; }

  void load(const Tensor& tensor, const View& input, std::byte* values) const {
    read_runs(tensor, input, [&](const std::byte* items, int64_t before, int64_t count) {
      if (weighs_bytes()) return weigh_bytes(true, plan_.alpha_channels, items, values + before, count);
      cast_(tensor.dtype, items, plan_.working_dtype, values + before * size_, count);
      if (plan_.alpha_channels) weigh_reals(true, plan_, values + before * size_, count);
    });
  }

  void store(std::byte* values, const View& output) const {
    write_runs(plan_.output, output, [&](std::byte* items, int64_t before, int64_t count) {
      if (weighs_bytes()) return weigh_bytes(false, plan_.alpha_channels, values + before, items, count);
      if (plan_.alpha_channels) weigh_reals(false, plan_, values + before * size_, count);
      cast_results(cast_, plan_, plan_.working_dtype, values + before * size_, items, count);
    });
  }

  // The outputs that lie outside are at the ends of each axis.
  void write_border(const View& output) const {
    const Tensor& tensor = plan_.output;
    const Element border = plan_.picked_border();
    const auto is_outside = [&](int axis, int64_t i) { return plan_.axes[axis].outside_of(i) != 0; };
    Range inside{0, tensor.size[kWidth]};
    while (inside.size() > 0 && is_outside(kWidth, inside.begin)) ++inside.begin;
    while (inside.size() > 0 && is_outside(kWidth, inside.end - 1)) --inside.end;
    const int size = size_of(tensor.dtype);
    for (RowCursor row(tensor, 0); row.outer < tensor.outer; row.advance(tensor)) {
      const Range kept = is_outside(kDepth, row.depth) || is_outside(kHeight, row.height) ? Range{} : inside;
      fill(row.in<std::byte>(output), kept.begin * tensor.inner, border, size);
      fill(row.in<std::byte>(output) + kept.end * tensor.inner * size,
           (tensor.size[kWidth] - kept.end) * tensor.inner, border, size);
    }
  }

  const ScalePlan& plan_;
  int size_;
  std::optional<Wrapped<ScalePlan>> first_pass_, engine_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

KernelPtr staged_scale(const ScalePlan& plan) {
  return plan.is_staged() ? std::make_unique<StagedScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu
