// Majority over any window, by counting its labels.
#include "cpu/common/row_chunks.h"
#include "cpu/kernels.h"
#include "cpu/pool/selection/tally.h"
#include "cpu/scalar/pool_reducers.h"
#include "cpu/select.h"

namespace pyacl::cpu::pool {
namespace {

// A unit is a chunk of an output row.
class TalliedMajority : public Kernel {
 public:
  explicit TalliedMajority(const PoolPlan& plan)
      : plan_(plan), chunks_(plan.output, plan.output.row_length(), 65536 / plan.window_taps()) {
    units = chunks_.units();
    unit_nanoseconds = chunks_.mean_length() * (20 + double(plan.window_taps()));
  }

  void run(const Buffers& buffers, Range range) const override {
    const int size = size_of(plan_.input.dtype);
    Tally tally;
    chunks_.for_each(range, [&](const RowCursor& row, Range elements) {
      std::byte* results = row.in<std::byte>(buffers.output);
      for (int64_t i = elements.begin; i < elements.end; ++i) {
        count_window(buffers.input, row, i / plan_.input.inner, i % plan_.input.inner, tally);
        const Element winner = tally.winner(plan_.input.dtype, plan_.nodata);
        std::memcpy(results + i * size, &winner.bits, size);
      }
      byte_loops().requantize(plan_, results + elements.begin * size, elements.size());
    });
  }

 private:
  void count_window(const View& input, const RowCursor& at, int64_t x, int64_t channel, Tally& tally) const {
    const WindowAxis &depth = plan_.axes[kDepth], &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
    const int size = size_of(plan_.input.dtype);
    const int64_t inner = plan_.input.inner;
    const Window slices = depth.reads(at.depth), rows = height.reads(at.height), columns = width.reads(x);
    const Window inside = width.inside(x);
    for (int64_t i = 0; i < slices.count * rows.count; ++i) {
      const std::byte* row =
          input.row<std::byte>(at.outer, depth.source(slices.start + i / rows.count * depth.dilation),
                               height.source(rows.start + i % rows.count * height.dilation));
      poll_interrupt(columns.count);
      const auto add = [&](int64_t column, int64_t count) {
        tally.add(row + (column * inner + channel) * size, size, count, inner * width.dilation);
      };
      for (int64_t tap = 0; tap < columns.count;) {
        const int64_t position = columns.start + tap * width.dilation;
        const int64_t count = position == inside.start ? std::max<int64_t>(inside.count, 1) : 1;
        add(width.source(position), count);
        tap += count;
      }
    }
    const int64_t outside = depth.divisor(at.depth) * height.divisor(at.height) * width.divisor(x) -
                            slices.count * rows.count * columns.count;
    if (outside > 0) tally.add(plan_.border_value.bits, outside);
  }

  const PoolPlan& plan_;
  RowChunks chunks_;
};

}  // namespace

}  // namespace pyacl::cpu::pool

pyacl::cpu::KernelPtr pyacl::cpu::tallied_majority(const PoolPlan& plan) {
  return plan.statistic == Statistic::majority ? std::make_unique<pool::TalliedMajority>(plan) : nullptr;
}
