#include "cpu/geometry/staged_scale.h"

#include "cpu/arrays/copy.h"
#include "cpu/geometry/alpha.h"
#include "cpu/geometry/pool/lines.h"
#include "cpu/kernel_table.h"

namespace pyacl::cpu {
namespace {

constexpr int64_t kKeptBytes = 2 << 20;  // of scratch; more is taken for one run only

// Short rows with gaps between them are converted sooner from a dense copy, and to one.
bool needs_packing(const Tensor& tensor, const View& view) {
  constexpr int64_t kShortRow = 256;
  return tensor.row_length() < kShortRow && !view.is_dense(tensor);
}

// Calls `body(their first, how many came before, how many)` for runs of adjacent elements, in order.
template <class Body>
void for_each_run(const Tensor& tensor, const View& view, const Body& body) {
  if (view.is_dense(tensor)) return body(view.data, 0, tensor.elements());
  RowCursor row(tensor, 0);
  for (int64_t i = 0; i < tensor.rows(); ++i, row.advance(tensor))
    body(row.in<std::byte>(view), i * tensor.row_length(), tensor.row_length());
}

class StagedScale : public Kernel {
 public:
  explicit StagedScale(const ScalePlan& plan)
      : plan_(plan),
        working_(plan.working()),
        kernel_(configure(working_)),
        size_(size_of(plan.working_dtype)) {
    units = 1;
    unit_nanoseconds = double(kernel_->units) * kernel_->unit_nanoseconds +
                       0.05 * size_ * double(plan.input.elements() + plan.output.elements());
    name = kernel_->name + "_staged";
  }

  int64_t table_bytes() const override { return kernel_->table_bytes() + working_.table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    const bool reads = plan_.alpha_channels || plan_.input.dtype != plan_.working_dtype,
               writes = plan_.alpha_channels || plan_.output.dtype != plan_.working_dtype;
    const bool packs_input = reads && needs_packing(plan_.input, buffers.input),
               packs_output = writes && needs_packing(plan_.output, buffers.output);
    pool::ScratchLayout layout;
    const int64_t at[] = {
        layout.add(reads ? working_.input.bytes() : 0), layout.add(writes ? working_.output.bytes() : 0),
        layout.add(std::max(packs_input ? plan_.input.bytes() : 0, packs_output ? plan_.output.bytes() : 0))};
    const std::unique_ptr<std::byte[]> large(layout.bytes > kKeptBytes ? new std::byte[layout.bytes]
                                                                       : nullptr);
    std::byte* const memory = large ? large.get() : scratch(layout.bytes, ScratchSlot::wrapper);
    const View input = packs_input ? View::dense(memory + at[2], plan_.input) : buffers.input,
               output = packs_output ? View::dense(memory + at[2], plan_.output) : buffers.output;
    if (packs_input) copy(plan_.input, input, buffers.input);
    if (reads) read(input, memory + at[0]);
    cpu::run(*kernel_, {reads ? View::dense(memory + at[0], working_.input) : buffers.input,
                        writes ? View::dense(memory + at[1], working_.output) : buffers.output,
                        {}});
    if (writes) write(memory + at[1], output);
    if (packs_output) copy(plan_.output, buffers.output, output);
    if (plan_.has_constant_border() && plan_.arithmetic == Arithmetic::nearest) write_border(buffers.output);
  }

 private:
  void read(const View& input, std::byte* values) const {
    for_each_run(plan_.input, input, [&](const std::byte* items, int64_t before, int64_t count) {
      if (weighs_bytes()) return weigh_bytes(true, plan_.alpha_channels, items, values + before, count);
      cast_(plan_.input.dtype, items, plan_.working_dtype, values + before * size_, count);
      if (plan_.alpha_channels) weigh_reals(true, plan_, values + before * size_, count);
    });
  }

  bool weighs_bytes() const { return plan_.alpha_channels && size_ == 1; }

  void write(std::byte* values, const View& output) const {
    const DType dtype = plan_.output.dtype;
    for_each_run(plan_.output, output, [&](std::byte* items, int64_t before, int64_t count) {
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
  std::unique_ptr<Kernel> kernel_;
  int size_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

std::unique_ptr<Kernel> staged_scale(const ScalePlan& plan) { return std::make_unique<StagedScale>(plan); }

}  // namespace pyacl::cpu
