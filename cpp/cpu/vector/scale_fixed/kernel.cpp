// The kernels of the 8-bit scale.
#include "cpu/targets.h"
#include "cpu/vector/scale_fixed/halving.h"
#include "cpu/vector/scale_fixed/job.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace fixed {
namespace {

// A unit is a band of rows in one plane. Units run through the bands first, or through the slices if
// those are kept in a ring.
class FixedScale : public Kernel {
 public:
  explicit FixedScale(const ScalePlan& plan) : plan_(plan) {
    if (!hire(true)) hire(false);
    rows_per_unit = pipeline_.band;
    bands_ = ceil_div(plan.output.size[kHeight], pipeline_.band);
    units = plan.output.outer * plan.output.size[kDepth] * bands_;
    unit_nanoseconds = estimate_nanoseconds() / double(units);
  }

  void run(const Buffers& buffers, Range range) const override {
    while (range.size() > 0) {
      const Job job = next_job(range);
      run_job(plan_, pipeline_, workers_, buffers, job);
      range.begin += job.planes.size() * ceil_div(job.rows.size(), pipeline_.band);
    }
  }

  int64_t table_bytes() const override {
    int64_t bytes = pipeline_.depth.bytes() + pipeline_.height.bytes() +
                    int64_t(pipeline_.columns.first.size() * sizeof(int32_t));
    for (const Worker& worker : workers_)
      bytes += worker.table ? worker.table->bytes() : worker.stage->table_bytes();
    return bytes;
  }

 private:
  // Sets up the pipeline and its workers, unless picking turns out not to suit the weights.
  bool hire(bool may_pick) {
    std::optional<Pipeline> pipeline = Pipeline::for_plan(plan_, may_pick);
    if (!pipeline) return false;
    pipeline_ = std::move(*pipeline);
    const Columns& columns = pipeline_.columns;
    workers_ = std::vector<Worker>(pipeline_.steps.size());
    SumFormat totals = *general_format(plan_, plan_.passes.size() - 1);
    for (size_t i = 0; i < workers_.size(); ++i) {
      const Step& step = pipeline_.steps[i];
      Worker& worker = workers_[i];
      switch (step.kind) {
        case Step::depth:
        case Step::height:
          worker.table.emplace(plan_, step.pass,
                               (step.kind == Step::depth ? pipeline_.depth : pipeline_.height).first(), true);
          worker.blend = blend_rows_for(worker.table->format());
          totals = worker.table->format();
          break;
        case Step::picking:
          if (!(worker.stage = picking_stage(plan_, step.pass, columns, totals))) return false;
          break;
        case Step::transposing: worker.stage = transposing_stage(plan_, step.pass, columns); break;
        case Step::wide_pixels: worker.stage = wide_pixel_stage(plan_, step.pass, columns); break;
        case Step::read: worker.stage = reading_stage(plan_, columns); break;
        case Step::write:
          worker.stage =
              writing_stage(plan_, columns,
                            pipeline_.steps[i - 1].element_bytes == 2 ? std::optional(totals) : std::nullopt);
      }
    }
    return true;
  }

  double estimate_nanoseconds() const {
    double elements = double(plan_.input.elements()), total = 4 * double(plan_.output.rows());
    for (const ScalePass& pass : plan_.passes) {
      const AxisTaps& taps = plan_.axes[pass.axis];
      elements *= double(taps.outputs) / double(taps.size);
      total += elements * (taps.width + 2) * 0.02;
    }
    return total;
  }

  // The largest box that the first of `range` make, and whose rows fit in the lists.
  Job next_job(Range range) const {
    const int64_t slices = plan_.output.size[kDepth], height = plan_.output.size[kHeight],
                  band = pipeline_.band;
    int64_t plane = range.begin / bands_, first_band = range.begin % bands_;
    int64_t bands = std::min(range.size(), bands_ - first_band),
            planes = bands == bands_ ? range.size() / bands_ : 1;
    if (pipeline_.rolls_slices) {
      plane = range.begin / slices / bands_ * slices + range.begin % slices;
      first_band = range.begin / slices % bands_;
      bands = 1, planes = range.size();
    }
    int64_t outer = 0;
    if (pipeline_.depth.has_pass()) {
      outer = plane / slices, plane %= slices;
      planes = std::min(planes, slices - plane);
    }
    for (;; (planes > 1 ? planes : bands) /= 2) {
      const Job job{
          outer, {plane, plane + planes}, {first_band * band, std::min(height, (first_band + bands) * band)}};
      const int64_t rows = std::max(pipeline_.height.sources(job.rows).size(), job.rows.size());
      if (std::max(pipeline_.depth.sources(job.planes).size(), planes) * rows <= pipeline_.max_rows)
        return job;
    }
  }

  const ScalePlan& plan_;
  Pipeline pipeline_;
  std::vector<Worker> workers_;
  int64_t bands_;
};

}  // namespace
}  // namespace fixed

KernelTable<ScalePlan> fixed_scale_kernels() {
  return {{"scale_halve", fixed::halves, fixed::configure_halving},
          {"scale_fixed",
           [](const ScalePlan& plan) { return fixed::Pipeline::for_plan(plan, false).has_value(); },
           [](const ScalePlan& plan) -> std::unique_ptr<Kernel> {
             return std::make_unique<fixed::FixedScale>(plan);
           }}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
