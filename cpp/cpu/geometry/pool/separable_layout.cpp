#include "cpu/geometry/pool/separable_layout.h"

#include "cpu/geometry/pool/lines.h"
#include "cpu/geometry/pool/row_taps.h"

namespace pyacl::cpu::pool {

namespace {

// Of totals: a block, one of its rows, and one row of a block that is as tall as a sliding window.
constexpr int64_t kBlockBytes = 10 << 10, kTileBytes = 6 << 10, kSlidingTileBytes = 2 << 10;

}  // namespace

SeparableLayout::SeparableLayout(const PoolPlan& plan, const Reduction& reduction)
    : row_pass(plan.axes[kWidth], plan.input.inner, reduction) {
  const auto& [depth, height, width] = plan.axes;
  const int64_t pixel_bytes = plan.input.inner * reduction.total_size;

  slides = reduction.slide && depth.kernel == 1 && depth.interior().size() == depth.outputs &&
           !height.is_adaptive() && height.stride == 1 && height.dilation == 1 && height.kernel >= 7 &&
           height.outputs >= 4 && height.kernel <= 2 * height.size &&
           height.kernel + width.kernel <= reduction.longest_chain;

  // Tiles overlap by a window, so each holds several. A wrapping border needs the whole row.
  const int64_t step = width.is_adaptive() ? ceil_div(width.bins.size, width.bins.count) : width.stride;
  columns = std::max((slides ? kSlidingTileBytes : kTileBytes) / pixel_bytes / step,
                     8 * std::max<int64_t>(width.span() - step, 0) / step + 1);
  if (plan.border() == Border::wrap || columns >= width.outputs) columns = width.outputs;
  columns = ceil_div(width.outputs, ceil_div(width.outputs, columns));

  // A tile's reflected border may lie further in than its last tap.
  const Margins margins = reach(width);
  const int64_t inside = columns == width.outputs
                             ? width.size
                             : std::min(width.size, (columns - 1) * step + width.span() + 2 +
                                                        std::max(margins.before, margins.after));
  lead = round_up(margins.before * pixel_bytes, reduction.vector_bytes());
  // Short rows are read and written as whole vectors, two at a time for pairs.
  const int64_t slack = std::max(2 * reduction.vector_bytes(), kWidestVector);
  pitch = lead +
          round_up(std::max(inside + margins.after, columns) * pixel_bytes + slack, reduction.vector_bytes());

  const int64_t lines = std::max<int64_t>(kBlockBytes / pitch, 1);
  planes = std::min(plan.input.outer, 2 * lines / height.outputs / 4 * 4);
  if (planes < 2 || columns < width.outputs) planes = 1;
  rows = std::max(lines, slides ? std::min({height.kernel, int64_t{32}, (256 << 10) / pitch}) : 1);
  rows = planes > 1 || 3 * rows >= 2 * height.outputs ? height.outputs
         : rows >= 4 && !slides                       ? rows / 4 * 4
                                                      : rows;

  ScratchLayout layout;
  buffer_bytes = round_up(planes * rows * pitch, 64);
  totals = layout.add(row_pass.buffers() * buffer_bytes);
  carried = layout.add(most_rows(plan) > kRowsAtOnce ? buffer_bytes : 0);
  divisor_bytes = reduction.divisor ? round_up(columns * pixel_bytes, kWidestVector) : 0;
  divisors = layout.add(2 * kDivisorTables * divisor_bytes);
  short_outputs = layout.add(planes * rows * kWidestVector);
  short_inputs = layout.add(kRowsAtOnce * kWidestVector);
  row_taps = layout.add(most_rows(plan) * sizeof(int64_t));
  column_taps = layout.add((row_pass.most_taps() + 8) * sizeof(int64_t));
  scratch_bytes = layout.bytes;
}

}  // namespace pyacl::cpu::pool
