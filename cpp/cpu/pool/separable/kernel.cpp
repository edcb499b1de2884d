#include "cpu/pool/retry.h"
#include "cpu/pool/separable/tile_run.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kBandBlocks = 32;  // the tiles in a column of a band

// A unit is a tile. If windows are shared out among threads, there is one unit, which has two phases.
class SeparableKernel : public BoxKernel {
 public:
  SeparableKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan), reduction_(reduction), layout_(SeparableLayout::choose(plan, reduction_)) {
    const TileShape& shape = layout_.shape;
    grid_.outer = ceil_div(plan.output.outer, shape.planes);
    for (int axis = 0; axis < 3; ++axis)
      grid_.size[axis] = ceil_div(plan.output.size[axis], shape.axes[axis].outputs);
    grid_.inner = ceil_div(plan.output.inner * reduction.lanes_per_element, shape.channels);
    units = shape.shares > 1 ? 1 : grid_.elements();
    unit_nanoseconds = shape.nanoseconds / double(units);
  }

  Box box(int64_t unit) const override { return tile(unit); }

  void run(const Buffers& buffers, Range range) const override {
    if (layout_.shape.shares > 1) return run_in_shares(buffers);
    TileRun run(plan_, reduction_, layout_, buffers);
    for (int64_t unit = range.begin; unit < range.end; ++unit) run.write(tile(unit));
  }

 private:
  // Tiles go down a band of rows before they move along it, as those of one column share their divisors.
  Box tile(int64_t index) const {
    const TileShape& shape = layout_.shape;
    const Tensor& output = plan_.output;
    const Range band = nth_chunk(index / (kBandBlocks * grid_.row_length()), kBandBlocks, grid_.rows());
    index -= band.begin * grid_.row_length();
    const int64_t across = index / band.size();
    const RowCursor at(grid_, band.begin + index % band.size());
    const auto range = [&](int axis, int64_t i) {
      return nth_chunk(i, shape.axes[axis].outputs, output.size[axis]);
    };
    return {nth_chunk(at.outer, shape.planes, output.outer),
            {range(kDepth, at.depth), range(kHeight, at.height), range(kWidth, across / grid_.inner)},
            nth_chunk(across % grid_.inner, shape.channels / reduction_.lanes_per_element, output.inner)};
  }

  void run_in_shares(const Buffers& buffers) const {
    const TileShape& shape = layout_.shape;
    const int64_t shares = shape.shares, count = grid_.elements() * shares, bytes = layout_.partial_bytes;
    std::vector<std::byte> partials(count * bytes);
    share_out(count, shape.nanoseconds, reduction_.retry_flags, [&](int64_t i) {
      const Range chunks{shape.chunks() * (i % shares) / shares, shape.chunks() * (i % shares + 1) / shares};
      TileRun(plan_, reduction_, layout_, buffers)
          .write_partial(tile(i / shares), chunks, &partials[i * bytes]);
    });
    TileRun run(plan_, reduction_, layout_, buffers);
    for (int64_t i = 0; i < count; i += shares) run.merge(tile(i / shares), &partials[i * bytes]);
  }

  const PoolPlan& plan_;
  Reduction reduction_;
  SeparableLayout layout_;
  Tensor grid_;  // of tiles, counted like elements
};

}  // namespace

std::unique_ptr<BoxKernel> separable_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return SeparableLayout::fits(plan) ? std::make_unique<SeparableKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
