// What the geometries with vectors over channels share: their units, and the walk through those.
#pragma once

#include "cpu/pool/geometries.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::pool {

// A unit is a block of the output. Its windows come in a few shapes, and each is set up once.
class PixelBlocksKernel : public BoxKernel {
 public:
  static constexpr int64_t kMostTaps = 128;

  Box box(int64_t unit) const override;
  void run(const Buffers& buffers, Range range) const override;

 protected:
  struct AlikeRows {
    Range planes;
    int64_t depth;
    Range rows, columns, channels;
  };

  // `steps` are the loads and stores for each vector of results.
  PixelBlocksKernel(const PoolPlan& plan, const Reduction& reduction, double steps, bool may_cut_pixels);

  // For a block whose windows all have one height.
  virtual void run_rows(const Buffers& buffers, const AlikeRows& block, const RowTaps& rows) const = 0;

  // Gives `args` the seed and the divisor of the window at `column`.
  void weigh(LoopArgs& args, const RowTaps& rows, int64_t column, int64_t columns_read) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t divisor =
        rows.divisor * (plan_.border() == Border::constant ? width.window(column).count : columns_read);
    args.seed = border_(divisor - rows.count * columns_read);
    if (r_.divisor) args.divisor = r_.divisor(divisor);
  }

  const PoolPlan& plan_;
  Reduction r_;
  Range interior_columns_;

 private:
  Box block_at(const RowCursor& at, int64_t part) const;

  BorderTotal border_;
  Range interior_rows_;
  int64_t planes_, rows_, columns_, channels_;  // of a block
  Tensor blocks_;                               // counted like elements
};

// Loads and stores for each vector of results, if the columns of a row's windows are joined first.
inline double two_pass_steps(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t held = std::min((width.outputs - 1) * width.stride + width.span(), width.size);
  return double(held) / double(width.outputs) * (double(most_rows(plan)) + 1.5) + double(width.most_reads()) +
         1;
}

}  // namespace pyacl::cpu::pool
