#include "cpu/geometry/staged_scale.h"

#include "cpu/geometry/missing_values.h"
#include "cpu/geometry/pool/lines.h"
#include "cpu/kernel_table.h"

namespace pyacl::cpu {
namespace {

constexpr int64_t kKeptBytes = 2 << 20;  // of scratch; more is taken for one run only

// Calls `body(their first, how many came before, how many)` for runs of adjacent elements, in order.
template <class Body>
void for_each_run(const Tensor& tensor, const View& view, const Body& body) {
  if (view.is_dense(tensor)) return body(view.data, 0, tensor.elements());
  RowCursor row(tensor, 0);
  for (int64_t i = 0; i < tensor.rows(); ++i, row.advance(tensor))
    body(row.in<std::byte>(view), i * tensor.row_length(), tensor.row_length());
}

class Stage {
 public:
  Stage(ScalePlan working, double border_value) : plan(std::move(working)) {
    plan.border_value = border_value;
    kernel = configure(plan);
  }

  ScalePlan plan;
  std::unique_ptr<Kernel> kernel;
};

// With missing values, the input's other values and their presence are each scaled, and then divided.
class StagedScale : public Kernel {
 public:
  explicit StagedScale(const ScalePlan& plan)
      : plan_(plan),
        lacks_border_(plan.nodata && plan.nodata->marks(plan.border_element)),
        values_(plan.working(), lacks_border_ ? 0 : plan.border_value),
        size_(size_of(plan.working_dtype)),
        reads_in_place_(plan.input.dtype == plan.working_dtype && !plan.nodata),
        writes_in_place_(plan.output.dtype == plan.working_dtype && !plan.nodata) {
    for (const AxisTaps& taps : plan.axes) has_border_ |= !taps.outside.empty();
    if (plan.nodata && has_border_) presence_.emplace(plan.working(), lacks_border_ ? 0 : 1);
    const Kernel& kernel = *values_.kernel;
    units = 1;
    unit_nanoseconds =
        (plan.nodata ? 2 : 1) * (double(kernel.units) * kernel.unit_nanoseconds +
                                 0.05 * size_ * double(plan.input.elements() + plan.output.elements()));
    name = kernel.name + "_staged";
  }

  int64_t table_bytes() const override {
    return (presence_ ? 2 : 1) * (values_.kernel->table_bytes() + values_.plan.table_bytes());
  }

  void run(const Buffers& buffers, Range) const override {
    const Tensor &input = values_.plan.input, &output = values_.plan.output;
    pool::ScratchLayout layout;
    const auto room = [&](bool is_needed, const Tensor& tensor) {
      return layout.add(is_needed ? tensor.bytes() + kMissingSlack : 0);
    };
    const bool may_miss = plan_.nodata.has_value();
    const int64_t at[] = {room(!reads_in_place_, input), room(may_miss, input),
                          room(!writes_in_place_, output), room(may_miss, output)};
    const std::unique_ptr<std::byte[]> large(layout.bytes > kKeptBytes ? new std::byte[layout.bytes]
                                                                       : nullptr);
    std::byte* const memory = large ? large.get() : scratch(layout.bytes, ScratchSlot::wrapper);
    const Planes sources{memory + at[0], memory + at[1]}, results{memory + at[2], memory + at[3]};

    const bool misses = !reads_in_place_ && read(buffers.input, sources);
    cpu::run(*values_.kernel, {reads_in_place_ ? buffers.input : View::dense(sources.values, input),
                               writes_in_place_ ? buffers.output : View::dense(results.values, output),
                               {}});
    if (misses) {
      cpu::run(*(presence_ ? *presence_ : values_).kernel,
               {View::dense(sources.presence, input), View::dense(results.presence, output), {}});
      divide_by_presence(plan_, sources, results);
    }
    if (!writes_in_place_) write(results, misses, buffers.output);
    if (has_border_ && plan_.arithmetic == Arithmetic::nearest) write_border(buffers.output);
  }

 private:
  // Whether any tap is missing.
  bool read(const View& input, const Planes& sources) const {
    bool misses = lacks_border_ && has_border_;
    const int input_size = size_of(plan_.input.dtype);
    for_each_run(plan_.input, input, [&](const std::byte* items, int64_t before, int64_t count) {
      constexpr int64_t kStretch = 2048;
      for (int64_t i = 0; i < count; i += kStretch) {
        const int64_t some = std::min(kStretch, count - i);
        const Planes stretch = sources.from((before + i) * size_);
        cast_(plan_.input.dtype, items + i * input_size, plan_.working_dtype, stretch.values, some);
        if (plan_.nodata) misses |= take_out_missing(plan_, items + i * input_size, stretch, some);
      }
    });
    return misses;
  }

  void write(const Planes& results, bool misses, const View& output) const {
    const DType dtype = plan_.output.dtype;
    const bool rounds_twice = plan_.rounds_by_way_of_float();
    for_each_run(plan_.output, output, [&](std::byte* items, int64_t before, int64_t count) {
      constexpr int64_t kStretch = 2048;
      alignas(64) std::byte singles[kStretch * sizeof(float)];
      for (int64_t i = 0; i < count; i += kStretch) {
        const int64_t some = std::min(kStretch, count - i);
        const Planes stretch = results.from((before + i) * size_);
        std::byte* const target = items + i * size_of(dtype);
        if (rounds_twice) cast_(DType::f64, stretch.values, DType::f32, singles, some);
        cast_(rounds_twice ? DType::f32 : plan_.working_dtype, rounds_twice ? singles : stretch.values, dtype,
              target, some);
        if (misses) mark_missing(plan_, stretch.presence, target, some);
      }
    });
  }

  // The outputs that lie outside are at the ends of each axis.
  void write_border(const View& output) const {
    const Tensor& tensor = plan_.output;
    const Element border = plan_.picked_border();
    const auto is_outside = [&](int axis, int64_t i) {
      return !plan_.axes[axis].outside.empty() && plan_.axes[axis].outside[i] != 0;
    };
    Range inside{0, tensor.size[kWidth]};
    while (inside.size() > 0 && is_outside(kWidth, inside.begin)) ++inside.begin;
    while (inside.size() > 0 && is_outside(kWidth, inside.end - 1)) --inside.end;
    const int size = size_of(tensor.dtype);
    for (RowCursor row(tensor, 0); row.outer < tensor.outer; row.advance(tensor)) {
      const Range kept = is_outside(kDepth, row.depth) || is_outside(kHeight, row.height) ? Range{} : inside;
      pool::fill(row.in<std::byte>(output), kept.begin * tensor.inner, border, size);
      pool::fill(row.in<std::byte>(output) + kept.end * tensor.inner * size,
                 (tensor.size[kWidth] - kept.end) * tensor.inner, border, size);
    }
  }

  const ScalePlan& plan_;
  bool lacks_border_, has_border_ = false;
  Stage values_;
  std::optional<Stage> presence_;  // only where its border differs
  int size_;
  bool reads_in_place_, writes_in_place_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

std::unique_ptr<Kernel> staged_scale(const ScalePlan& plan) { return std::make_unique<StagedScale>(plan); }

}  // namespace pyacl::cpu
