// The engine of the 8-bit scale, which runs a Chain.
#include "cpu/kernels.h"
#include "cpu/scale/fixed/tile_run.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// A unit is a band of rows in one plane. Units run through the bands first, or through the slices if
// those are kept in a ring.
class ChainedScale : public Kernel {
 public:
  explicit ChainedScale(const ScalePlan& plan);  // one that Chain::for_plan takes

  void run(const Buffers& buffers, Range range) const override;
  int64_t table_bytes() const override;

 private:
  bool build_stages(bool may_pick);
  double estimate_nanoseconds() const;
  Band next_band(Range range) const;

  const ScalePlan& plan_;
  Chain chain_;
  std::vector<StepRunner> runners_;
  int64_t bands_;
};

ChainedScale::ChainedScale(const ScalePlan& plan) : plan_(plan) {
  if (!build_stages(true)) build_stages(false);
  rows_per_unit = chain_.band;
  bands_ = ceil_div(plan.output.size[kHeight], chain_.band);
  units = plan.output.outer * plan.output.size[kDepth] * bands_;
  unit_nanoseconds = estimate_nanoseconds() / double(units);
}

void ChainedScale::run(const Buffers& buffers, Range range) const {
  std::byte* const memory = scratch(chain_.scratch_bytes);
  while (range.size() > 0) {
    const Band rows = next_band(range);
    run_band(plan_, chain_, runners_, buffers, rows, memory);
    range.begin += rows.planes.size() * ceil_div(rows.rows.size(), chain_.band);
  }
}

int64_t ChainedScale::table_bytes() const {
  int64_t bytes =
      chain_.depth.bytes() + chain_.height.bytes() + int64_t(chain_.columns.first.size() * sizeof(int32_t));
  for (const StepRunner& runner : runners_)
    bytes += runner.table ? runner.table->bytes() : runner.stage->table_bytes();
  return bytes;
}

// Sets up the chain and its runners, unless picking turns out not to suit the weights.
bool ChainedScale::build_stages(bool may_pick) {
  std::optional<Chain> chain = Chain::for_plan(plan_, may_pick);
  if (!chain) return false;
  chain_ = std::move(*chain);
  const Columns& columns = chain_.columns;
  runners_ = std::vector<StepRunner>(chain_.steps.size());
  SumFormat totals = chain_.formats.back();
  for (size_t i = 0; i < runners_.size(); ++i) {
    const Step& step = chain_.steps[i];
    StepRunner& runner = runners_[i];
    const SumFormat& general = chain_.formats[step.pass];
    switch (step.kind) {
      case Step::depth:
      case Step::height:
        runner.table.emplace(plan_, step.pass, general,
                             (step.kind == Step::depth ? chain_.depth : chain_.height).first(), true);
        runner.blend = blend_rows_for(runner.table->format(), i == 0 && plan_.input.dtype == DType::i8);
        totals = runner.table->format();
        break;
      case Step::picking:
        if (!(runner.stage = picking_stage(plan_, step.pass, general, columns, totals))) return false;
        break;
      case Step::transposing: runner.stage = transposing_stage(plan_, step.pass, general, columns); break;
      case Step::long_transposing:
        runner.stage = long_transposing_stage(plan_, step.pass, general, columns);
        break;
      case Step::wide_pixels: runner.stage = wide_pixel_stage(plan_, step.pass, general, columns); break;
      case Step::read: runner.stage = reading_stage(plan_, columns); break;
      case Step::write:
        runner.stage = writing_stage(
            plan_, columns, chain_.steps[i - 1].element_bytes > 1 ? std::optional(totals) : std::nullopt);
    }
  }
  return true;
}

double ChainedScale::estimate_nanoseconds() const {
  double elements = double(plan_.input.elements()), total = 4 * double(plan_.output.rows());
  for (const ScalePass& pass : plan_.passes) {
    const AxisTaps& taps = plan_.axes[pass.axis];
    elements *= double(taps.outputs) / double(taps.size);
    total += elements * (taps.width + 2) * 0.02;
  }
  return total;
}

// Joins as many units from the start of `range` as are the same rows of some planes, and fit in the lists.
Band ChainedScale::next_band(Range range) const {
  const int64_t slices = plan_.output.size[kDepth], height = plan_.output.size[kHeight], band = chain_.band;
  int64_t plane = range.begin / bands_, first_band = range.begin % bands_;
  int64_t bands = std::min(range.size(), bands_ - first_band),
          planes = bands == bands_ ? range.size() / bands_ : 1;
  if (chain_.keeps_slices) {
    plane = range.begin / slices / bands_ * slices + range.begin % slices;
    first_band = range.begin / slices % bands_;
    bands = 1;
    planes = range.size();
  }
  int64_t outer = 0;
  if (chain_.depth.has_pass()) {
    outer = plane / slices;
    plane %= slices;
    planes = std::min(planes, slices - plane);
  }
  for (;; (planes > 1 ? planes : bands) /= 2) {
    const Band rows{
        outer, {plane, plane + planes}, {first_band * band, std::min(height, (first_band + bands) * band)}};
    const Chain::Counts sources{chain_.depth.sources(rows.planes).size(),
                                chain_.height.sources(rows.rows).size()};
    if (chain_.list_entries(sources, {planes, rows.rows.size()}) <= chain_.list_room) return rows;
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed

namespace pyacl::cpu::PYACL_TARGET {

KernelPtr fixed_scale(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::fixed || !fixed::Chain::for_plan(plan, false)) return nullptr;
  return std::make_unique<fixed::ChainedScale>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
