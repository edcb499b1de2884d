#include "cpu/pool/pixel_blocks.h"
#include "cpu/pool/separable/layout.h"

namespace pyacl::cpu::pool {
namespace {

// What FusedLoops::columns takes.
bool shares_columns_of(int64_t rows, const WindowAxis& width) {
  return rows == width.kernel || (rows > width.kernel && width.kernel == 3);
}

class ChannelsKernel : public PixelBlocksKernel {
 public:
  ChannelsKernel(const PoolPlan& plan, const Reduction& reduction)
      : PixelBlocksKernel(plan, reduction, double(plan.window_taps()), true),
        prefetches_(plan.input.bytes() >= (plan.window_taps() >= tuning::kManyTaps
                                               ? tuning::kPrefetchManyFromBytes
                                               : tuning::kPrefetchFromBytes)) {
    if (const FusedLoops* loops = reduction.fused_for(plan.axes[kWidth])) shared_columns_ = loops->columns;
  }

 private:
  void run_rows(const Buffers& buffers, const AlikeRows& block, const RowTaps& rows) const override {
    AlikeRows part = block;
    for_each_alike(block.columns, interior_columns_, [&](Range alike) {
      part.columns = alike;
      run_alike(buffers, part, rows);
    });
  }

  // For a block whose windows all have one shape.
  void run_alike(const Buffers& buffers, const AlikeRows& block, const RowTaps& rows) const {
    const auto& [depth, height, width] = plan_.axes;
    const int64_t size = r_.input_size, pixel = plan_.input.inner * size;
    const int64_t output_size = r_.output_size, output_pixel = plan_.output.inner * output_size;
    const Window columns = width.reads(block.columns.begin);
    const bool shares_columns = shared_columns_ && block.columns.size() > 1 && rows.count == rows.divisor &&
                                shares_columns_of(rows.count, width);

    int64_t taps[kMostTaps], count = 0;
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t i = 0; i < (shares_columns ? 1 : columns.count); ++i) {
        taps[count++] = rows.offsets[row] + width.source(columns.start + i * width.dilation) * pixel;
      }
    }
    LoopArgs args{buffers.input.row<std::byte>(block.planes.begin, 0, 0) + block.channels.begin * size,
                  buffers.output.row<std::byte>(block.planes.begin, block.depth, block.rows.begin) +
                      block.columns.begin * output_pixel + block.channels.begin * output_size,
                  {taps, count},
                  block.channels.size()};
    weigh(args, rows, block.columns.begin, columns.count);

    const Lines along{block.columns.size(), width.stride * pixel, output_pixel};
    const Lines down{block.rows.size(), height.stride * buffers.input.row_stride, buffers.output.row_stride};
    const Lines planes{block.planes.size(), buffers.input.outer_stride, buffers.output.outer_stride};
    if (prefetches_ && (along.count > 1 || width.outputs == 1)) {
      args.fresh_taps = std::min(count, fresh_reads(height) * depth.kernel * columns.count);
      args.ahead = width.outputs == 1 ? tuning::kPrefetchNearest
                                      : round_up(2 * tuning::kPrefetchNearest, 4 * along.source_step);
    }
    const Reduction::Loop loop = shares_columns ? shared_columns_ : r_.direct;
    const auto run = [&](const LoopArgs& lines) { loop(lines, r_.constants); };
    if (along.count == 1) return block_loop(args, down, planes, run);
    for_each_line(with_lines(args, along), planes,
                  [&](const LoopArgs& plane) { for_each_line(plane, down, run); });
  }

  bool prefetches_;
  Reduction::Loop shared_columns_ = nullptr;
};

bool fits(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& axis = plan.axes[kWidth];
  const int64_t rows = most_rows(plan), columns = axis.most_reads();
  if (!reduction.direct || reduction.requantize || plan.input.inner < reduction.lanes) return false;
  if (rows * columns > std::min(ChannelsKernel::kMostTaps, reduction.longest_chain)) return false;
  // Uneven bins are set up one by one, which takes as long as many vectors.
  if (axis.is_adaptive() && plan.input.outer * plan.input.inner * rows * columns < 256 * reduction.lanes)
    return false;
  if (reduction.fused_for(axis) && axis.interior().size() > 1 && shares_columns_of(rows, axis) && rows <= 9)
    return true;
  // Loads and stores for each vector of results, by the geometry that would run otherwise.
  const double other_steps =
      axis.is_adaptive() || repeats_input(plan.border())
          ? double(fresh_reads(axis) * (rows + 3) + std::min(columns, 4 * fresh_reads(axis) + 8) + 6)
          : two_pass_steps(plan);
  const double evicting =
      rows * columns > 9 ? 1.15 : 1;  // many taps push each other out of the nearest cache
  return evicting * double(rows * columns) <= other_steps || !SeparableLayout::fits(plan);
}

}  // namespace

std::unique_ptr<BoxKernel> channels_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<ChannelsKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
