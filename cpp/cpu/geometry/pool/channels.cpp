#include "cpu/geometry/pool/geometries.h"
#include "cpu/geometry/pool/row_taps.h"
#include "cpu/geometry/pool/separable_layout.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostTaps = 128;
constexpr int64_t kBlockBytes = 192 << 10;  // of input: its edges are done while it is still in a cache

// What FusedLoops::columns takes.
bool shares_columns_of(int64_t rows, const WindowAxis& width) {
  return rows == width.kernel || (rows > width.kernel && width.kernel == 3);
}

// A unit is a block of the output. Its windows come in a few shapes, and each is set up once.
class ChannelsKernel : public BoxKernel {
 public:
  ChannelsKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        reduction_(reduction),
        border_(plan, reduction),
        interior_rows_(plan.axes[kHeight].interior()),
        interior_columns_(plan.axes[kWidth].interior()),
        prefetches_(plan.input.bytes() >=
                    (plan.window_taps() >= kManyTaps ? kPrefetchManyFromBytes : kPrefetchFromBytes)) {
    if (const FusedLoops* loops = reduction.fused_for(plan.axes[kWidth])) shared_columns_ = loops->columns;
    const Tensor& output = plan.output;
    const int64_t width = output.size[kWidth], height = output.size[kHeight];
    const int64_t pixel_bytes = std::max(plan.input.bytes() / output.elements(), int64_t{1}) * output.inner;
    const int64_t pixels = std::max<int64_t>(kBlockBytes / pixel_bytes, 1);
    // Rows and then pixels are only cut up to give every thread some.
    columns_ = output.rows() < 64 ? std::min(width, std::max<int64_t>(pixels, 16)) : width;
    rows_ = std::clamp<int64_t>(pixels / width, 1, height);
    planes_ = std::clamp<int64_t>(pixels / width / height, 1, output.outer);
    channels_ = output.inner;
    if (output.rows() * width < 16 && pixel_bytes > kBlockBytes / 3 && output.inner >= 512) channels_ = 256;

    blocks_.outer = ceil_div(output.outer, planes_);
    blocks_.size = {output.size[kDepth], ceil_div(height, rows_), ceil_div(width, columns_)};
    blocks_.inner = output.inner / channels_;  // the last takes the remainder too
    units = blocks_.elements();
    const double vectors = double(output.elements()) / reduction.lanes;
    unit_nanoseconds = vectors * (0.25 * double(plan.window_taps()) + 1) / double(units);
  }

  Box box(int64_t unit) const override {
    return block_at(RowCursor(blocks_, unit / blocks_.row_length()), unit % blocks_.row_length());
  }

  void run(const Buffers& buffers, Range range) const override {
    int64_t offsets[kMostTaps];
    RowTaps taps{offsets};
    RowCursor at(blocks_, range.begin / blocks_.row_length());
    for (int64_t unit = range.begin, part = unit % blocks_.row_length(); unit < range.end; ++unit) {
      const Box whole = block_at(at, part);
      Block block{whole.planes, at.depth, {}, {}, whole.channels};
      for_each_alike(whole.ranges[kHeight], interior_rows_, [&](Range rows) {
        taps.locate(plan_, buffers.input, at.depth, rows.begin);
        block.rows = rows;
        for_each_alike(whole.ranges[kWidth], interior_columns_, [&](Range alike) {
          block.columns = alike;
          run_alike(buffers, block, taps);
        });
      });
      if (++part == blocks_.row_length()) part = 0, at.advance(blocks_);
    }
  }

 private:
  struct Block {
    Range planes;
    int64_t depth;
    Range rows, columns, channels;
  };

  Box block_at(const RowCursor& at, int64_t part) const {
    const Tensor& output = plan_.output;
    const int64_t channel = part % blocks_.inner * channels_;
    return {piece(at.outer, planes_, output.outer),
            {{{at.depth, at.depth + 1},
              piece(at.height, rows_, output.size[kHeight]),
              piece(part / blocks_.inner, columns_, output.size[kWidth])}},
            {channel, channel + 2 * channels_ > output.inner ? output.inner : channel + channels_}};
  }

  // For a block whose windows all have one shape.
  void run_alike(const Buffers& buffers, const Block& block, const RowTaps& rows) const {
    const auto& [depth, height, width] = plan_.axes;
    const int64_t size = reduction_.input_size, pixel = plan_.input.inner * size;
    const int64_t output_size = reduction_.output_size, output_pixel = plan_.output.inner * output_size;
    const Window columns = width.reads(block.columns.begin);
    const int64_t divisor =
        rows.divisor *
        (plan_.border() == Border::constant ? width.window(block.columns.begin) : columns).count;
    const bool shares_columns = shared_columns_ && block.columns.size() > 1 && rows.count == rows.divisor &&
                                shares_columns_of(rows.count, width);

    int64_t taps[kMostTaps], count = 0;
    for (int64_t row = 0; row < rows.count; ++row) {
      for (int64_t i = 0; i < (shares_columns ? 1 : columns.count); ++i) {
        taps[count++] = rows.offsets[row] + width.source(columns.start + i * width.dilation) * pixel;
      }
    }
    Sweep sweep{buffers.input.row<std::byte>(block.planes.begin, 0, 0) + block.channels.begin * size,
                buffers.output.row<std::byte>(block.planes.begin, block.depth, block.rows.begin) +
                    block.columns.begin * output_pixel + block.channels.begin * output_size,
                taps,
                count,
                block.channels.size(),
                border_(divisor - rows.count * columns.count)};
    if (reduction_.divisor) sweep.divisor = reduction_.divisor(divisor);

    const Lines along{block.columns.size(), width.stride * pixel, output_pixel};
    const Lines down{block.rows.size(), height.stride * buffers.input.row_stride, buffers.output.row_stride};
    const Lines planes{block.planes.size(), buffers.input.outer_stride, buffers.output.outer_stride};
    if (prefetches_ && (along.count > 1 || width.outputs == 1)) {
      sweep.fresh_taps = std::min(count, fresh_reads(height) * depth.kernel * columns.count);
      sweep.ahead = width.outputs == 1 ? 256 : round_up(512, 4 * along.source_step);
    }
    const Reduction::Loop loop = shares_columns ? shared_columns_ : reduction_.direct;
    const auto run = [&](const Sweep& lines) { loop(lines, reduction_.constants); };
    if (along.count == 1) return sweep_block(sweep, down, planes, run);
    for_each_line(with_lines(sweep, along), planes,
                  [&](const Sweep& plane) { for_each_line(plane, down, run); });
  }

  const PoolPlan& plan_;
  Reduction reduction_;
  BorderShare border_;
  Range interior_rows_, interior_columns_;
  bool prefetches_;
  Reduction::Loop shared_columns_ = nullptr;
  int64_t planes_, rows_, columns_, channels_;  // of a block
  Tensor blocks_;                               // counted like elements
};

bool fits(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& axis = plan.axes[kWidth];
  const int64_t rows = most_rows(plan), columns = axis.most_reads();
  if (!reduction.direct || reduction.requantize || plan.input.inner < reduction.lanes) return false;
  if (rows * columns > std::min(kMostTaps, reduction.longest_chain)) return false;
  // Uneven bins are set up one by one, which takes as long as many vectors.
  if (axis.is_adaptive() && plan.input.outer * plan.input.inner * rows * columns < 256 * reduction.lanes)
    return false;
  if (reduction.fused_for(axis) && axis.interior().size() > 1 && shares_columns_of(rows, axis) && rows <= 9)
    return true;
  // Loads and stores per output vector, here and in two passes.
  const int64_t separable_cost = fresh_reads(axis) * (rows + 3) + columns + 6;
  return rows * columns <= separable_cost || !SeparableLayout::fits(plan);
}

}  // namespace

std::unique_ptr<BoxKernel> channels_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<ChannelsKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
