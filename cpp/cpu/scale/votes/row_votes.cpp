#include "cpu/scale/votes/row_votes.h"

#include <utility>

#include "cpu/common/row_chunks.h"
#include "cpu/kernels.h"

namespace pyacl::cpu {
namespace {

int64_t weight_inside(const AxisTaps& taps, int64_t output) {
  int64_t sum = 0;
  taps.for_each_tap(output, [&](int64_t, double weight) { sum += int64_t(weight); });
  return sum;
}

// The scalar kernel. A unit is a chunk of an output row.
class TalliedVotes : public Kernel {
 public:
  explicit TalliedVotes(const ScalePlan& plan)
      : plan_(plan), chunks_(plan.output, plan.output.row_length(), 65536 / plan.most_taps()) {
    units = chunks_.units();
    unit_nanoseconds = chunks_.mean_length() * (20 + 2 * double(plan.most_taps()));
  }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t size = size_of(plan_.input.dtype), inner = plan_.input.inner;
    RowVotes votes(plan_);
    chunks_.for_each(range, [&](const RowCursor& row, Range elements) {
      votes.locate(buffers.input, row);
      for (int64_t i = elements.begin; i < elements.end; ++i) {
        const Element label = votes.elect(i / inner, i % inner);
        std::memcpy(row.in<std::byte>(buffers.output) + i * size, &label.bits, size);
      }
    });
  }

 private:
  const ScalePlan& plan_;
  RowChunks chunks_;
};

}  // namespace

void RowVotes::locate(const View& input, const RowCursor& at) {
  const AxisTaps &depth = plan_.axes[kDepth], &height = plan_.axes[kHeight];
  rows_.clear();
  depth.for_each_tap(at.depth, [&](int64_t d, double of_slice) {
    height.for_each_tap(at.height, [&](int64_t h, double of_row) {
      rows_.push_back({input.row<std::byte>(at.outer, d, h), int64_t(of_slice) * int64_t(of_row)});
    });
  });
  const int64_t slices = weight_inside(depth, at.depth), rows = weight_inside(height, at.height);
  inside_ = slices * rows;
  all_ = (slices + int64_t(depth.outside_of(at.depth))) * (rows + int64_t(height.outside_of(at.height)));
}

Element RowVotes::elect(int64_t column, int64_t channel) {
  if (!tally_) tally_.emplace();
  const int size = size_of(plan_.input.dtype);
  const AxisTaps& width = plan_.axes[kWidth];
  with_bits(size, [&](auto tag) {
    using Bits = typename decltype(tag)::type;
    pool::Tally::Entry run{plan_.border_element.bits, outside() * weight_inside(width, column) +
                                                          all_ * int64_t(width.outside_of(column))};
    for (const Row& row : rows_) {
      width.for_each_tap(column, [&](int64_t x, double weight) {
        const Bits label = reinterpret_cast<const Bits*>(row.elements)[x * plan_.input.inner + channel];
        if (label != run.label && run.count > 0) tally_->add(run.label, std::exchange(run.count, 0));
        run = {label, run.count + row.weight * int64_t(weight)};
      });
    }
    if (run.count > 0) tally_->add(run.label, run.count);
  });
  poll_interrupt(int64_t(rows_.size()) * width.width);
  return tally_->winner(plan_.input.dtype, plan_.nodata);
}

KernelPtr scalar::tallied_votes(const ScalePlan& plan) {
  return plan.arithmetic == Arithmetic::votes ? std::make_unique<TalliedVotes>(plan) : nullptr;
}

}  // namespace pyacl::cpu
