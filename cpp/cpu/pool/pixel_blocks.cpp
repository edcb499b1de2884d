#include "cpu/pool/pixel_blocks.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kBlockBytes =
    tuning::kL2Bytes * 3 / 4;  // of input: its edges are done while it is still in a cache

}  // namespace

PixelBlocksKernel::PixelBlocksKernel(const PoolPlan& plan, const Reduction& reduction, double steps,
                                     bool may_cut_pixels)
    : plan_(plan),
      r_(reduction),
      interior_columns_(plan.axes[kWidth].interior()),
      border_(plan, reduction),
      interior_rows_(plan.axes[kHeight].interior()) {
  const Tensor& output = plan.output;
  const int64_t width = output.size[kWidth], height = output.size[kHeight];
  const int64_t pixel_bytes = std::max(plan.input.bytes() / output.elements(), int64_t{1}) * output.inner;
  const int64_t pixels = std::max<int64_t>(kBlockBytes / pixel_bytes, 1);
  // Rows and then pixels are only cut up to give every thread some.
  columns_ = output.rows() < 64 ? std::min(width, std::max<int64_t>(pixels, 16)) : width;
  rows_ = std::clamp<int64_t>(pixels / width, 1, height);
  planes_ = std::clamp<int64_t>(pixels / width / height, 1, output.outer);
  const bool is_few = output.rows() * width < 16 && pixel_bytes > kBlockBytes / 3 && output.inner >= 512;
  channels_ = is_few && may_cut_pixels ? 256 : output.inner;

  blocks_.outer = ceil_div(output.outer, planes_);
  blocks_.size = {output.size[kDepth], ceil_div(height, rows_), ceil_div(width, columns_)};
  blocks_.inner = output.inner / channels_;  // the last takes the remainder too
  units = blocks_.elements();
  unit_nanoseconds = double(output.elements()) / reduction.lanes * (0.25 * steps + 1) / double(units);
}

Box PixelBlocksKernel::box(int64_t unit) const {
  return block_at(RowCursor(blocks_, unit / blocks_.row_length()), unit % blocks_.row_length());
}

void PixelBlocksKernel::run(const Buffers& buffers, Range range) const {
  int64_t offsets[kMostTaps];
  RowTaps taps{offsets};
  RowCursor at(blocks_, range.begin / blocks_.row_length());
  for (int64_t unit = range.begin, part = unit % blocks_.row_length(); unit < range.end; ++unit) {
    const Box whole = block_at(at, part);
    for_each_alike(whole.ranges[kHeight], interior_rows_, [&](Range rows) {
      taps.locate(plan_, buffers.input, at.depth, rows.begin);
      run_rows(buffers, {whole.planes, at.depth, rows, whole.ranges[kWidth], whole.channels}, taps);
    });
    if (++part == blocks_.row_length()) {
      part = 0;
      at.advance(blocks_);
    }
  }
}

Box PixelBlocksKernel::block_at(const RowCursor& at, int64_t part) const {
  const Tensor& output = plan_.output;
  const int64_t channel = part % blocks_.inner * channels_;
  return {nth_chunk(at.outer, planes_, output.outer),
          {{{at.depth, at.depth + 1},
            nth_chunk(at.height, rows_, output.size[kHeight]),
            nth_chunk(part / blocks_.inner, columns_, output.size[kWidth])}},
          {channel, channel + 2 * channels_ > output.inner ? output.inner : channel + channels_}};
}

}  // namespace pyacl::cpu::pool
