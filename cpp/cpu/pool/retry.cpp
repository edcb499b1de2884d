#include "cpu/pool/retry.h"

#include "cpu/pool/separable/tile_run.h"
#include "cpu/scalar/pool.h"
#include "cpu/select.h"

namespace pyacl::cpu::pool {
namespace {

// Makes `box` cover `next` too, if the two together are a box.
bool absorb(Box& box, const Box& next) {
  Range* ours[] = {&box.planes, &box.ranges[0], &box.ranges[1], &box.ranges[2], &box.channels};
  const Range theirs[] = {next.planes, next.ranges[0], next.ranges[1], next.ranges[2], next.channels};
  int differing = -1;
  for (int i = 0; i < 5; ++i) {
    if (ours[i]->begin == theirs[i].begin && ours[i]->end == theirs[i].end) continue;
    if (differing >= 0 || ours[i]->end != theirs[i].begin) return false;
    differing = i;
  }
  ours[differing]->end = theirs[differing].end;
  return true;
}

// A unit is a fixed batch of the quick kernel's, so what is done again does not depend on the threads.
class RetryingKernel : public Kernel {
 public:
  RetryingKernel(const PoolPlan& plan, std::unique_ptr<BoxKernel> quick, uint64_t flags,
                 const std::optional<Reduction>& careful)
      : plan_(plan), quick_(std::move(quick)), flags_(flags), careful_(careful) {
    const double whole = double(quick_->units) * quick_->unit_nanoseconds;
    batch_ = int64_t(std::ceil(std::clamp(whole / 32, 4e3, 100e3) / quick_->unit_nanoseconds));
    units = ceil_div(quick_->units, batch_);
    rows_per_unit = batch_ * quick_->rows_per_unit;
    unit_nanoseconds = whole / double(units);
  }

  int64_t table_bytes() const override { return quick_->table_bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    std::optional<SeparableLayout> layout;
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const Range batch = nth_chunk(unit, batch_, quick_->units);
      if (!flags_raised_by(flags_, [&] { quick_->run(buffers, batch); })) continue;
      if (units == 1)
        return cpu::run(*(careful_ ? separable_kernel(plan_, *careful_) : scalar::pool_by_taps(plan_)),
                        buffers);

      std::vector<Box> boxes;
      for (int64_t i = batch.begin; i < batch.end; ++i) {
        boxes.push_back(quick_->box(i));
        while (boxes.size() > 1 && absorb(boxes.end()[-2], boxes.back())) boxes.pop_back();
      }
      if (!careful_) {
        for (const Box& box : boxes) scalar::pool_box(plan_, buffers, box);
        continue;
      }
      if (!layout) layout.emplace(SeparableLayout::choose(plan_, *careful_));
      TileRun again(plan_, *careful_, *layout, buffers);
      for (const Box& box : boxes) again.write(box);
    }
  }

 private:
  const PoolPlan& plan_;
  std::unique_ptr<BoxKernel> quick_;
  uint64_t flags_;
  std::optional<Reduction> careful_;  // without one, the scalar kernel takes care
  int64_t batch_;
};

// Kernels read a constant border ahead of their runs, where no flag would be seen.
bool border_is_rare(const PoolPlan& plan, const Reduction& quick) {
  const DefaultFloatModes modes;
  return plan.border() == Border::constant &&
         flags_raised_by(quick.retry_flags, [&] { quick.totals_of(plan.border_value); });
}

}  // namespace

KernelPtr configure(const PoolPlan& plan, Geometry geometry,
                    std::optional<Reduction> (*reduction_for)(const PoolPlan&, Care)) {
  if (plan.with_indices() || (has_mixed_border(plan.axes) && geometry != separable_kernel)) return nullptr;
  const std::optional<Reduction> quick = reduction_for(plan, Care::quick);
  if (!quick) return nullptr;
  if (!quick->retry_flags) return geometry(plan, *quick);
  const std::optional<Reduction> careful = reduction_for(plan, Care::careful);
  if (!float_flags_work() || !SeparableLayout::fits(plan) || border_is_rare(plan, *quick))
    return careful ? geometry(plan, *careful) : nullptr;
  std::unique_ptr<BoxKernel> kernel = geometry(plan, *quick);
  if (!kernel) return nullptr;
  return std::make_unique<RetryingKernel>(plan, std::move(kernel), quick->retry_flags, careful);
}

}  // namespace pyacl::cpu::pool
