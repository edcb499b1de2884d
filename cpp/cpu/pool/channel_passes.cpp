// Each column of a row's windows is joined once, into a line of totals. The windows then lie along that.
#include "cpu/pool/pixel_blocks.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kTotalsBytes = tuning::kL1Bytes / 2;  // at a time, unless a few windows take more
constexpr int64_t kLeastSlabBytes = 1024;               // of input, as memory streams badly in less
constexpr int64_t kLongestSide = tuning::kChannelPassesSideUpTo;

// The channels that are pooled together: few enough for the totals of some windows to stay in the nearest
// cache.
int64_t slab_of(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t pixels = std::min(2 * std::min(width.span(), width.size) * width.stride, width.size);
  const int64_t channels = plan.input.inner;
  const int64_t most =
      std::max<int64_t>(kTotalsBytes / pixels / reduction.total_size, kLeastSlabBytes / reduction.input_size);
  return std::min(round_up(ceil_div(channels, std::max<int64_t>(channels / most, 1)), 4 * reduction.lanes),
                  channels);
}

class ChannelPassesKernel : public PixelBlocksKernel {
 public:
  ChannelPassesKernel(const PoolPlan& plan, const Reduction& reduction)
      : PixelBlocksKernel(plan, reduction, two_pass_steps(plan), false),
        width_(plan.axes[kWidth]),
        slab_(slab_of(plan, reduction)),
        pixel_(slab_ * reduction.total_size),
        run_(std::min(width_.outputs, std::max((kTotalsBytes / pixel_ - width_.span()) / width_.stride + 1,
                                               2 * width_.span()))) {}

  // No line of totals is longer.
  int64_t most_bytes() const {
    return std::min(2 * run_ * width_.stride + width_.span(), width_.size) * pixel_;
  }

 private:
  void run_rows(const Buffers& buffers, const AlikeRows& block, const RowTaps& rows) const override {
    const View &input = buffers.input, &output = buffers.output;
    Lines lines{block.rows.size(), plan_.axes[kHeight].stride * input.row_stride, output.row_stride};
    Lines others{block.planes.size(), input.outer_stride, output.outer_stride};
    if (lines.count == 1) std::swap(lines, others);
    LoopArgs args{input.row<std::byte>(block.planes.begin, 0, 0),
                  output.row<std::byte>(block.planes.begin, block.depth, block.rows.begin),
                  {rows.offsets, rows.count},
                  0,
                  r_.neutral};
    if (plan_.input.bytes() >= tuning::kPrefetchManyFromBytes) {
      args.fresh_taps = std::min(rows.count, fresh_reads(plan_.axes[kHeight]) * plan_.axes[kDepth].kernel);
      args.ahead = tuning::kPrefetchNear;
    }
    const int64_t first = block.columns.begin, count = block.columns.size();
    const int64_t runs = std::max<int64_t>(count / run_, 1);
    for_each_line(with_lines(args, lines), others, [&](const LoopArgs& each) {
      // The last slab overlaps the one before.
      for (int64_t next = 0; next < plan_.input.inner; next += slab_) {
        const int64_t channel = std::min(next, plan_.input.inner - slab_);
        LoopArgs slab = each;
        slab.source += channel * r_.input_size;
        slab.target += channel * r_.output_size;
        for (int64_t i = 0; i < runs; ++i)
          run_columns(slab, {first + count * i / runs, first + count * (i + 1) / runs}, rows);
      }
    });
  }

  // The lines of `all` go from column 0 of the input to column 0 of the output.
  void run_columns(const LoopArgs& all, Range columns, const RowTaps& rows) const {
    const Range held{
        std::clamp<int64_t>(width_.window(columns.begin).start, 0, width_.size - 1),
        std::clamp<int64_t>(width_.window(columns.end - 1).start + width_.span(), 1, width_.size)};
    const int64_t channels = plan_.input.inner, output_pixel = channels * r_.output_size;
    const int64_t pitch = round_up(held.size() * pixel_, 64),
                  group = std::max<int64_t>(kTotalsBytes / pitch, 1);
    LoopArgs down = all;
    down.target = scratch(group * pitch);
    const Lines pixels{slab_ < channels ? held.size() : 1, channels * r_.input_size, pixel_};
    down.length = held.size() / pixels.count * slab_;
    for (int64_t line = 0; line < all.lines; line += group) {
      down.source = all.source + line * all.source_step + held.begin * channels * r_.input_size;
      const Lines lines{std::min(group, all.lines - line), all.source_step, pitch};
      block_loop(down, pixels, lines, [&](const LoopArgs& each) { r_.reduce_input(each, r_.constants); });
      for_each_alike(columns, interior_columns_, [&](Range alike) {
        const Window reads = width_.reads(alike.begin);
        int64_t taps[kLongestSide];
        for (int64_t i = 0; i < reads.count; ++i)
          taps[i] = (reads.start + i * width_.dilation - held.begin) * pixel_;
        LoopArgs across{down.target,
                        all.target + line * all.target_step + alike.begin * output_pixel,
                        {taps, reads.count},
                        slab_};
        weigh(across, rows, alike.begin, reads.count);
        Lines along{alike.size(), width_.stride * pixel_, output_pixel};
        if (width_.stride == 1 && slab_ == channels) across.length *= std::exchange(along.count, 1);
        block_loop(across, along, {lines.count, pitch, all.target_step},
                   [&](const LoopArgs& each) { r_.finish(each, r_.constants); });
      });
    }
  }

  const WindowAxis& width_;
  int64_t slab_;
  int64_t pixel_;  // of a slab's totals, in bytes
  int64_t run_;    // the outputs of a row that are made together: so many, or up to twice that
};

}  // namespace

std::unique_ptr<BoxKernel> channel_passes_kernel(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& width = plan.axes[kWidth];
  if (plan.input.inner < reduction.lanes || reduction.lanes_per_element > 1 || reduction.requantize)
    return nullptr;
  if (width.is_adaptive() || repeats_input(plan.border())) return nullptr;
  if (width.most_reads() > kLongestSide || most_rows(plan) > kLongestSide) return nullptr;
  auto kernel = std::make_unique<ChannelPassesKernel>(plan, reduction);
  return kernel->most_bytes() <= kScratchBudget / 4 ? std::move(kernel) : nullptr;
}

}  // namespace pyacl::cpu::pool
