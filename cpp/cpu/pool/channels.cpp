#include "cpu/pool/drivers.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostTaps = 128;
constexpr int64_t kUnitBytes = 32 << 10;

// A unit is a piece of an output row: some pixels, or some channels of one pixel.
class ChannelsKernel : public Kernel {
 public:
  ChannelsKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        reduction_(reduction),
        border_(plan, reduction),
        interior_(plan.axes[kWidth].interior()) {
    if (const FusedLoops* loops = reduction.fused_for(plan.axes[kWidth])) shared_columns_ = loops->columns;
    const int64_t inner = plan.input.inner, width = plan.output.size[kWidth];
    const int64_t pixel_work = inner * reduction.element_size * plan.window_taps();
    const bool is_small = plan.output.rows() < 64;
    pixels_ = is_small ? std::min(width, round_up(ceil_div(8 * kUnitBytes, pixel_work), 4)) : width;
    channel_pieces_ = 1;
    if (plan.output.rows() * width < 16) {
      channel_pieces_ = std::clamp<int64_t>(pixel_work / kUnitBytes, 1, ceil_div(inner, 1024));
    }
    pieces_ = ceil_div(width, pixels_) * channel_pieces_;
    units = plan.output.rows() * pieces_;
    unit_nanoseconds = double(pixel_work) * double(width) / double(pieces_) / 100 + 30;
  }

  void run(const Buffers& buffers, Range range) const override {
    int64_t offsets[kMostTaps];
    RowTaps rows{offsets};
    RowCursor row(plan_.output, range.begin / pieces_);
    for (int64_t unit = range.begin, piece = unit % pieces_; unit < range.end; piece = 0) {
      rows.locate(plan_, buffers.input, row.depth, row.height);
      for (; piece < pieces_ && unit < range.end; ++piece, ++unit) run_piece(buffers, row, rows, piece);
      row.advance(plan_.output);
    }
  }

 private:
  void run_piece(const Buffers& buffers, const RowCursor& row, const RowTaps& rows, int64_t piece) const {
    const WindowAxis& axis = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, size = reduction_.element_size, pixel = inner * size;
    Range pixels{0, axis.outputs}, channels{0, inner};
    if (pieces_ > 1) {
      const int64_t first = piece / channel_pieces_ * pixels_, part = piece % channel_pieces_;
      pixels = {first, std::min(first + pixels_, axis.outputs)};
      const auto cut = [&](int64_t i) {
        return i == channel_pieces_ ? inner : inner / channel_pieces_ / 256 * 256 * i;
      };
      channels = {cut(part), cut(part + 1)};
    }
    const std::byte* image = buffers.input.row<std::byte>(row.outer, 0, 0) + channels.begin * size;
    std::byte* output = row.in<std::byte>(buffers.output) + channels.begin * size;

    for_each_alike(pixels, interior_, [&](Range alike) {
      const Window columns = axis.reads(alike.begin, plan_.border);
      const int64_t divisor = rows.divisor * axis.divisor(alike.begin, plan_.border);
      const bool is_fused = shared_columns_ && alike.size() >= kPixelsTogether && rows.count == rows.divisor;
      int64_t taps[kMostTaps], count = 0;
      for (int64_t i = 0; i < (is_fused ? 1 : columns.count); ++i) {
        const int64_t column =
            source_index(columns.start + i * axis.dilation, axis.size, plan_.border) * pixel;
        for (int64_t j = 0; j < rows.count; ++j) taps[count++] = rows.offsets[j] + column;
      }
      Sweep sweep{image,
                  output + alike.begin * pixel,
                  taps,
                  count,
                  channels.size(),
                  border_(divisor - rows.count * columns.count),
                  alike.size(),
                  axis.stride * pixel,
                  pixel};
      if (reduction_.divisor) sweep.divisor = reduction_.divisor(divisor);
      if (plan_.input.bytes() >= kPrefetchFromBytes) {
        sweep.fresh_taps = std::min(count, rows.count * fresh_reads(axis));
        sweep.ahead = axis.outputs == 1 ? 256 : TUNE(0, 1024);
      }
      if (is_fused && sweep.fresh_taps > 0) {
        sweep.fresh_taps = std::min(count, fresh_reads(plan_.axes[kHeight]) * plan_.axes[kDepth].kernel);
        sweep.ahead = round_up(TUNE(12, 1024), kPixelsTogether * sweep.source_step) +
                      (axis.kernel - axis.stride) * pixel;
      }
      (is_fused ? shared_columns_ : reduction_.direct)(sweep, reduction_.constants);
    });
  }

  const PoolPlan& plan_;
  Reduction reduction_;
  BorderShare border_;
  Range interior_;
  Reduction::Loop shared_columns_ = nullptr;
  int64_t pixels_, channel_pieces_, pieces_;
};

}  // namespace

bool channels_fits(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& axis = plan.axes[kWidth];
  const int64_t rows = most_rows(plan), columns = most_reads(axis, plan.border);
  if (!reduction.direct || reduction.requantize || plan.input.inner < reduction.lanes) return false;
  if (rows * columns > std::min(kMostTaps, reduction.longest_chain)) return false;
  if (reduction.fused_for(axis) && axis.interior().size() >= kPixelsTogether && rows <= 9) return true;
  // Loads and stores per output vector, here and in two passes.
  const int64_t separable_cost = fresh_reads(axis) * (rows + 2) + columns + TUNE(1, 3);
  return rows * columns <= separable_cost || !separable_fits(plan, reduction);
}

std::unique_ptr<Kernel> channels_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return std::make_unique<ChannelsKernel>(plan, reduction);
}

}  // namespace pyacl::cpu::pool
