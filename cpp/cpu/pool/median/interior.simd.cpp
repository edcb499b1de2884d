// Square medians under "exclude" or "constant": the square kernel takes the windows that lie inside the
// input, and other kernels the four strips around them.
#include <deque>

#include "cpu/pool/median/keys.h"
#include "cpu/pool/row_taps.h"
#include "cpu/select.h"

namespace pyacl::cpu::PYACL_TARGET::median {
namespace {

Region region_of(const PoolPlan& plan, Range rows, Range columns) {
  return {plan.output.outer, {Range{0, plan.output.size[kDepth]}, rows, columns}, plan.output.inner};
}

class InteriorKernel : public Kernel {
 public:
  // `interior` is the part of those rows and columns.
  InteriorKernel(const PoolPlan& plan, const Part<PoolPlan>& interior, Range rows, Range columns)
      : plan_(plan) {
    const int64_t height = plan.output.size[kHeight], width = plan.output.size[kWidth];
    pieces_.emplace_back(interior, rows, columns);
    add({0, rows.begin}, {0, width});
    add({rows.end, height}, {0, width});
    add(rows, {0, columns.begin});
    add(rows, {columns.end, width});
    units = 1;
    for (const Piece& piece : pieces_) unit_nanoseconds += piece.wrapped.nanoseconds();
    name = pieces_.front().wrapped.kernel->name;
  }

  int64_t table_bytes() const override {
    int64_t bytes = 0;
    for (const Piece& piece : pieces_) bytes += piece.wrapped.table_bytes();
    return bytes;
  }

  void run(const Buffers& buffers, Range) const override {
    for (const Piece& piece : pieces_) {
      cpu::run(*piece.wrapped.kernel, {buffers.input.from(plan_.input, 0, piece.first_input),
                                       buffers.output.from(plan_.output, 0, piece.first_output),
                                       {}});
    }
  }

 private:
  struct Piece {
    Piece(const Part<PoolPlan>& part, Range rows, Range columns)
        : wrapped(part.plan),
          first_input{0, part.sources[kHeight][0].begin, part.sources[kWidth][0].begin},
          first_output{0, rows.begin, columns.begin} {}

    Wrapped<PoolPlan> wrapped;
    PerAxis<int64_t> first_input, first_output;
  };

  void add(Range rows, Range columns) {
    if (rows.size() == 0 || columns.size() == 0) return;
    pieces_.emplace_back(plan_.part(region_of(plan_, rows, columns)), rows, columns);
  }

  const PoolPlan& plan_;
  std::deque<Piece> pieces_;  // a kernel refers to its plan, which must not move
};

}  // namespace
}  // namespace pyacl::cpu::PYACL_TARGET::median

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::interior_median(const PoolPlan& plan) {
  const auto reads_in_place = [](const WindowAxis& axis) { return !repeats_input(axis.border); };
  if (plan.statistic != Statistic::median || !pool::is_untouched(plan.axes[kDepth]) ||
      !reads_in_place(plan.axes[kHeight]) || !reads_in_place(plan.axes[kWidth]))
    return nullptr;
  const Range rows = plan.axes[kHeight].interior(), columns = plan.axes[kWidth].interior();
  const int64_t height = plan.output.size[kHeight], width = plan.output.size[kWidth];
  const bool has_strips = rows.size() < height || columns.size() < width;
  // A side strip takes a vector for each row, however narrow it is.
  const bool repays_strips =
      rows.size() > height / 2 && columns.size() > width / 2 && plan.output.row_bytes() >= 8 * kVectorBytes;
  if (!has_strips || !repays_strips) return nullptr;
  const Part<PoolPlan> interior = plan.part(median::region_of(plan, rows, columns));
  if (interior.plan.averages_middles() || !median::takes_squares(interior.plan)) return nullptr;
  return std::make_unique<median::InteriorKernel>(plan, interior, rows, columns);
}
