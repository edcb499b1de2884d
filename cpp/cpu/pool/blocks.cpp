#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {
namespace {

constexpr int64_t kMostRows = 16;  // of a window, whose offsets lie on the stack

Reduction::Loop loop_for(const PoolPlan& plan, const Reduction& reduction) {
  if (reduction.blocks) return reduction.blocks;
  const WindowAxis& width = plan.axes[kWidth];
  return width.kernel == 2 && plan.input.inner == 1 && width.outputs >= reduction.lanes
             ? reduction.direct_pairs
             : nullptr;
}

// A unit is an output row.
class BlocksKernel : public BoxKernel {
 public:
  BlocksKernel(const PoolPlan& plan, const Reduction& reduction)
      : plan_(plan),
        reduction_(reduction),
        loop_(loop_for(plan, reduction)),
        border_(plan, reduction),
        interior_(plan.axes[kHeight].interior()) {
    const WindowAxis &depth = plan.axes[kDepth], &height = plan.axes[kHeight];
    tiles_exactly_ = depth.size == 1 && depth.outputs == 1 && interior_.size() == height.outputs &&
                     height.outputs * height.stride == height.size;
    units = plan.output.rows();
    unit_nanoseconds = double(plan.input.row_bytes() * most_rows(plan)) / 50 + 2;
  }

  Box box(int64_t unit) const override {
    const RowCursor row(plan_.output, unit);
    return {{row.outer, row.outer + 1},
            {{{row.depth, row.depth + 1}, {row.height, row.height + 1}, {0, plan_.output.size[kWidth]}}},
            {0, plan_.output.inner}};
  }

  void run(const Buffers& buffers, Range range) const override {
    int64_t offsets[kMostRows];
    RowTaps rows{offsets};
    const WindowAxis& axis = plan_.axes[kHeight];
    RowCursor row(plan_.output, range.begin);
    // Dense planes that their windows tile exactly are one tall plane.
    const bool is_one_plane =
        tiles_exactly_ && buffers.input.is_dense(plan_.input) && buffers.output.is_dense(plan_.output);
    for (int64_t left = range.size(); left > 0; row.advance(plan_.output)) {
      const Range heights{row.height,
                          is_one_plane ? row.height + left : std::min(row.height + left, axis.outputs)};
      for_each_alike(heights, is_one_plane ? heights : interior_, [&](Range alike) {
        row.height = alike.begin;
        rows.locate(plan_, buffers.input, row.depth, row.height);
        LoopArgs args{buffers.input.row<std::byte>(row.outer, 0, 0),
                      row.in<std::byte>(buffers.output),
                      {offsets, rows.count},
                      plan_.output.row_length(),
                      border_(rows.divisor - rows.count),
                      {alike.size(), axis.stride * buffers.input.row_stride, buffers.output.row_stride}};
        if (reduction_.divisor) args.divisor = reduction_.divisor(plan_.axes[kWidth].kernel * rows.divisor);
        if (plan_.input.bytes() >= tuning::kPrefetchFromBytes) {
          args.fresh_taps = rows.count;
          args.ahead = plan_.input.row_bytes() >= 3 * tuning::kPrefetchNear
                           ? tuning::kPrefetchNear
                           : round_up(tuning::kPrefetchNear, axis.stride * plan_.input.row_bytes());
        }
        loop_(args, reduction_.constants);
      });
      left -= heights.size();
      row.height = heights.end - 1;
    }
  }

 private:
  const PoolPlan& plan_;
  Reduction reduction_;
  Reduction::Loop loop_;
  BorderTotal border_;
  Range interior_;
  bool tiles_exactly_;
};

bool fits(const PoolPlan& plan, const Reduction& reduction) {
  const WindowAxis& axis = plan.axes[kWidth];
  return loop_for(plan, reduction) && !reduction.requantize && axis.stride == axis.kernel &&
         axis.dilation == 1 && axis.before == 0 && axis.interior().size() == axis.outputs &&
         most_rows(plan) <= kMostRows && (axis.outputs <= 16384 || plan.output.rows() >= 64);
}

}  // namespace

std::unique_ptr<BoxKernel> blocks_kernel(const PoolPlan& plan, const Reduction& reduction) {
  return fits(plan, reduction) ? std::make_unique<BlocksKernel>(plan, reduction) : nullptr;
}

}  // namespace pyacl::cpu::pool
