#include "cpu/pool/ranges.h"
#include "cpu/pool/geometries.h"
#include "cpu/pool/separable/layout.h"
#include "cpu/select.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kUsualBytes = 48 << 10, kMostBytes = 256 << 10;  // of a group's input, and of its output

Tensor one_plane(Tensor tensor) {
  tensor.outer = 1;
  return tensor;
}

// A unit is a group of planes, which become the channels of one plane and are pooled as such.
//   a0 a1 a2 | b0 b1 b2 | c0 c1 c2  ->  a0 b0 c0 | a1 b1 c1 | a2 b2 c2
class InterleavedKernel : public Kernel {
 public:
  InterleavedKernel(const PoolPlan& plan, int64_t planes)
      : input_(one_plane(plan.input)),
        output_(one_plane(plan.output)),
        outer_(plan.input.outer),
        planes_(planes),
        group_plan_(plan) {
    group_plan_.carry(1, plan.input.inner * planes);
    group_kernel_ = cpu::configure(group_plan_);
    units = ceil_div(outer_, planes);
    unit_nanoseconds = double(group_kernel_->units) * group_kernel_->unit_nanoseconds +
                       0.05 * double(planes * (input_.bytes() + output_.bytes()));
  }

  int64_t table_bytes() const override { return group_kernel_->table_bytes(); }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t input_pitch = std::max<int64_t>(input_.bytes(), 16),
                  output_pitch = std::max<int64_t>(output_.bytes(), 16);
    ScratchLayout layout;
    const int64_t inputs = layout.add(planes_ * input_pitch), outputs = layout.add(planes_ * output_pitch),
                  packed = layout.add(planes_ * std::max(input_pitch, output_pitch));
    std::byte* const memory = scratch(layout.bytes, ScratchSlot::wrapper);
    const Buffers group{View::dense(memory + inputs, group_plan_.input),
                        View::dense(memory + outputs, group_plan_.output),
                        {}};
    const int input_size = size_of(input_.dtype), output_size = size_of(output_.dtype);

    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      // The last group starts early enough to be full, and writes only its own planes.
      const Range own = piece(unit, planes_, outer_);
      const int64_t first = own.end - planes_;
      View input = buffers.input, output = buffers.output;
      input.data += first * input.outer_stride, output.data += own.begin * output.outer_stride;

      if (!input.is_dense(input_) || input_.bytes() < 16) {
        View copy = View::dense(memory + packed, input_);
        copy.outer_stride = input_pitch;
        copy_planes(input_, planes_, input, copy);
        input = copy;
      }
      transpose(input_size, input.data, group.input.data, {planes_, input.outer_stride, planes_ * input_size},
                input_pitch / input_size, buffers.input.data, (first + planes_) * buffers.input.outer_stride);
      group_kernel_->run(group, {0, group_kernel_->units});

      const bool is_direct = output.is_dense(output_) && output_.bytes() >= 16 && own.size() == planes_;
      View results = is_direct ? output : View::dense(memory + packed, output_);
      if (!is_direct) results.outer_stride = output_pitch;
      transpose(output_size, group.output.data, results.data,
                {output_pitch / output_size, planes_ * output_size, results.outer_stride}, planes_,
                output.data, planes_ * output.outer_stride);
      if (is_direct) continue;
      results.data += (own.begin - first) * output_pitch;
      copy_planes(output_, own.size(), results, output);
    }
  }

 private:
  // Both sides are at least 16 bytes. The last squares overlap the others. Their order is too scattered
  // for the processor, so the next group of `array` is prefetched meanwhile.
  void transpose(int size, const std::byte* source, std::byte* target, Lines rows, int64_t columns,
                 const std::byte* array, int64_t next_group) const {
    const int64_t side = 16 / size, last = rows.count - side;
    const Repeats steps{side, rows.source_step, rows.target_step};
    for (int64_t next = 0; next < columns; next += side) {
      const int64_t column = std::min(next, columns - side);
      const std::byte* from = source + column * size;
      std::byte* to = target + column * rows.target_step;
      for (int64_t at = next * size * rows.count, end = at + 16 * rows.count; at < end; at += 64)
        __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(array) + next_group + at));
      loops_.transpose(size, from, to, steps, rows.count / side);
      if (rows.count % side)
        loops_.transpose(size, from + last * rows.source_step, to + last * size, steps, 1);
    }
  }

  static void copy_planes(const Tensor& plane, int64_t count, const View& source, const View& target) {
    const Lines planes{count, source.outer_stride, target.outer_stride};
    if (source.is_dense(plane) && target.is_dense(plane))
      return copy_lines(source.data, target.data, plane.bytes(), planes);
    for (RowCursor row(plane, 0); row.outer == 0; row.advance(plane))
      copy_lines(row.in<std::byte>(source), row.in<std::byte>(target), plane.row_bytes(), planes);
  }

  Tensor input_, output_;  // of one plane
  int64_t outer_, planes_;
  PoolPlan group_plan_;
  std::unique_ptr<Kernel> group_kernel_;
  ByteLoops loops_ = byte_loops();
};

}  // namespace

std::unique_ptr<Kernel> interleaved_kernel(const PoolPlan& plan, const Reduction& reduction) {
  const int64_t outer = plan.input.outer,
                step = std::max(reduction.lanes,
                                16 / std::min(size_of(plan.input.dtype), reduction.output_size));
  const int64_t plane_bytes =
      std::max({plan.input.bytes() / outer, plan.output.bytes() / outer, int64_t{16}});
  // Wider rows gain less than the transpositions cost.
  const int64_t narrow =
      plan.input.inner == 1 ? std::max(3 * reduction.lanes, 56 / reduction.input_size) : 2 * reduction.lanes;
  // Uneven bins take a vector for each output pixel, which is a waste if they are many.
  const bool has_many_bins =
      plan.axes[kWidth].is_adaptive() && 8 * plan.output.elements() > plan.input.elements();
  if ((plan.input.row_length() >= narrow && !has_many_bins) || plan.input.inner >= reduction.lanes)
    return nullptr;
  if (outer < step || step * plane_bytes > kMostBytes || !SeparableLayout::fits(plan)) return nullptr;
  const int64_t most = std::clamp(kUsualBytes / plane_bytes, step, outer) / step * step;
  const int64_t planes = round_up(ceil_div(outer, ceil_div(outer, most)), step);
  return std::make_unique<InterleavedKernel>(plan, planes);
}

}  // namespace pyacl::cpu::pool
