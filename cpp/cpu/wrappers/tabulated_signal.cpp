// A signal, by way of the table that its rule stands for.
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

class WholeTable : public Kernel {
 public:
  explicit WholeTable(const ScalePlan& plan) : table_(plan.tabulated()) {
    units = table_.kernel->units;
    unit_nanoseconds = table_.kernel->unit_nanoseconds;
    name = table_.kernel->name;
  }

  void run(const Buffers& buffers, Range range) const override { table_.kernel->run(buffers, range); }

  int64_t table_bytes() const override { return table_.table_bytes(); }

 private:
  Wrapped<ScalePlan> table_;
};

// A unit is some outputs, whose table is made when they run.
class PartialTables : public Kernel {
 public:
  explicit PartialTables(const ScalePlan& plan)
      : plan_(plan), axis_(plan.signal_axis()), outputs_(plan.outputs_per_table()) {
    units = ceil_div(plan.output.size[axis_], outputs_);
    unit_nanoseconds = 10 * double(outputs_) * plan.axes[axis_].width;
  }

  void run(const Buffers& buffers, Range range) const override {
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      PerAxis<int64_t> source{}, target{};
      const Range outputs = nth_chunk(unit, outputs_, plan_.output.size[axis_]);
      target[axis_] = outputs.begin;
      // A wrapper would load the whole input, so this leaves out what is not read, unless that is its middle.
      const std::vector<Range> sources = plan_.axes[axis_].sources(outputs);
      Region region{plan_.input.outer, {}, plan_.input.inner};
      for (const int axis : {kDepth, kHeight, kWidth})
        region.ranges[axis] = axis == axis_ ? outputs : Range{0, plan_.output.size[axis]};
      if (sources.size() == 1) source[axis_] = sources[0].begin;
      const Wrapped<ScalePlan> table(sources.size() == 1 ? plan_.part(region).plan.tabulated()
                                                         : plan_.tabulated(outputs));
      cpu::run(
          *table.kernel,
          {buffers.input.from(plan_.input, 0, source), buffers.output.from(plan_.output, 0, target), {}});
    }
  }

 private:
  const ScalePlan& plan_;
  int axis_;
  int64_t outputs_;
};

}  // namespace

KernelPtr tabulated_signal(const ScalePlan& plan) {
  const int axis = plan.signal_axis();
  if (axis == ScalePlan::kNoSignalAxis) return nullptr;
  if (plan.outputs_per_table() < plan.output.size[axis]) return std::make_unique<PartialTables>(plan);
  return std::make_unique<WholeTable>(plan);
}

}  // namespace pyacl::cpu
