#include "cpu/kernels.h"

#include "cpu/select.h"
#include "cpu/wrappers/alpha.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

class StagedScale : public Kernel {
 public:
  explicit StagedScale(const ScalePlan& plan)
      : plan_(plan),
        working_(plan.working()),
        kernel_(configure(working_)),
        size_(size_of(plan.working_dtype)) {
    units = 1, rows_per_unit = plan.output.size[kHeight];
    unit_nanoseconds = double(kernel_->units) * kernel_->unit_nanoseconds +
                       0.05 * size_ * double(plan.input.elements() + plan.output.elements());
    name = kernel_->name;
  }

  int64_t table_bytes() const override { return kernel_->table_bytes() + working_.table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    const bool reads = plan_.alpha_channels || plan_.input.dtype != plan_.working_dtype,
               writes = plan_.alpha_channels || plan_.output.dtype != plan_.working_dtype;
    ScratchLayout layout;
    const int64_t input = layout.add(reads ? working_.input.bytes() : 0),
                  output = layout.add(writes ? working_.output.bytes() : 0),
                  spare = layout.add(std::max(reads ? packed_bytes(plan_.input, buffers.input) : 0,
                                              writes ? packed_bytes(plan_.output, buffers.output) : 0));
    const HeldScratch memory(layout.bytes);
    if (reads) read(buffers.input, memory.at(input), memory.at(spare));
    cpu::run(*kernel_, {reads ? View::dense(memory.at(input), working_.input) : buffers.input,
                        writes ? View::dense(memory.at(output), working_.output) : buffers.output,
                        {}});
    if (writes) write(memory.at(output), buffers.output, memory.at(spare));
    if (plan_.has_constant_border() && plan_.arithmetic == Arithmetic::nearest) write_border(buffers.output);
  }

 private:
  void read(const View& input, std::byte* values, std::byte* spare) const {
    read_runs(plan_.input, input, spare, [&](const std::byte* items, int64_t before, int64_t count) {
      if (weighs_bytes()) return weigh_bytes(true, plan_.alpha_channels, items, values + before, count);
      cast_(plan_.input.dtype, items, plan_.working_dtype, values + before * size_, count);
      if (plan_.alpha_channels) weigh_reals(true, plan_, values + before * size_, count);
    });
  }

  bool weighs_bytes() const { return plan_.alpha_channels && size_ == 1; }

  void write(std::byte* values, const View& output, std::byte* spare) const {
    const DType dtype = plan_.output.dtype;
    write_runs(plan_.output, output, spare, [&](std::byte* items, int64_t before, int64_t count) {
      if (weighs_bytes()) return weigh_bytes(false, plan_.alpha_channels, values + before, items, count);
      if (plan_.alpha_channels) weigh_reals(false, plan_, values + before * size_, count);
      if (!plan_.rounds_by_way_of_float())
        return cast_(plan_.working_dtype, values + before * size_, dtype, items, count);
      constexpr int64_t kStretch = 2048;
      alignas(64) std::byte singles[kStretch * sizeof(float)];
      for (int64_t i = 0; i < count; i += kStretch) {
        const int64_t some = std::min(kStretch, count - i);
        cast_(DType::f64, values + (before + i) * size_, DType::f32, singles, some);
        cast_(DType::f32, singles, dtype, items + i * size_of(dtype), some);
      }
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
      pool::fill(row.in<std::byte>(output), kept.begin * tensor.inner, border, size);
      pool::fill(row.in<std::byte>(output) + kept.end * tensor.inner * size,
                 (tensor.size[kWidth] - kept.end) * tensor.inner, border, size);
    }
  }

  const ScalePlan& plan_;
  ScalePlan working_;
  KernelPtr kernel_;
  int size_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

KernelPtr staged_scale(const ScalePlan& plan) {
  return plan.is_staged() ? std::make_unique<StagedScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu
