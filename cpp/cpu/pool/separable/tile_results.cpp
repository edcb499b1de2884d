#include "cpu/pool/separable/tile_results.h"

namespace pyacl::cpu::pool {

bool has_one_divisor(const WindowAxis& axis) {
  return axis.outputs == 1 || axis.fully_divided().size() == axis.outputs;
}

ResultsLayout::ResultsLayout(const PoolPlan& plan, const Reduction& r, int64_t rows, int64_t columns,
                             int64_t channels, bool flattens, ScratchLayout& scratch)
    : channels(channels), flattens(flattens) {
  const auto& [depth, height, width] = plan.axes;
  divisor_tables = !r.divisor                                          ? 0
                   : has_one_divisor(depth) && has_one_divisor(height) ? 1
                   : r.divisors_multiply                               ? 2
                                                                       : 8;
  divisor_bytes =
      round_up((flattens ? height.outputs : 1) * columns * channels * r.total_size + r.vector_bytes(), 64);
  divisors = scratch.add(2 * divisor_tables * divisor_bytes);
  results = scratch.add(rows * r.output_bytes(round_up(columns * channels, r.lanes)));
}

TileResults::TileResults(const PoolPlan& plan, const Reduction& reduction, const ResultsLayout& layout,
                         const View& output, std::byte* scratch)
    : plan_(plan),
      r_(reduction),
      layout_(layout),
      output_(output),
      scratch_(scratch),
      interior_rows_(plan.axes[kHeight].fully_divided()),
      interior_columns_(plan.axes[kWidth].fully_divided()),
      usual_slices_(plan.axes[kDepth].divisor(plan.output.size[kDepth] / 2)),
      usual_rows_(plan.axes[kHeight].divisor(plan.output.size[kHeight] / 2)) {}

bool TileResults::flattens(const Box& box) const {
  return layout_.flattens && box.ranges[kHeight].size() == plan_.output.size[kHeight];
}

void TileResults::write(const Box& box, LoopArgs args, Reduction::Loop loop) {
  const Range slices = box.ranges[kDepth], rows = box.ranges[kHeight], columns = box.ranges[kWidth];
  const bool is_flat = flattens(box);
  const auto is_interior = [&](Range range) {
    return range.begin >= interior_columns_.begin && range.end <= interior_columns_.end;
  };
  if (is_flat != is_flat_ || columns.size() != columns_.size() ||
      (columns.begin != columns_.begin && !(is_interior(columns) && is_interior(columns_)))) {
    table_rows_ = {};
  }
  is_flat_ = is_flat;
  columns_ = columns;

  const int64_t row_length = columns.size() * layout_.channels, row_bytes = r_.output_bytes(row_length);
  const int64_t length = is_flat ? rows.size() * row_length : row_length, pitch = args.source_step;
  const int64_t pixel = plan_.output.inner * size_of(plan_.output.dtype);
  args.length = std::max<int64_t>(length, r_.lanes);
  const bool is_direct = length >= r_.lanes && box.channels.size() == plan_.output.inner &&
                         (!is_flat || output_.row_stride == row_bytes);
  View results = output_;
  if (is_direct) {
    results.data = output_.row<std::byte>(box.planes.begin, slices.begin, rows.begin) + columns.begin * pixel;
  } else {
    const int64_t line = r_.output_bytes(args.length), slice = is_flat ? line : rows.size() * line;
    results = {scratch_ + layout_.results, slices.size() * slice, slice, is_flat ? row_bytes : line};
  }

  const auto finish = [&](const LoopArgs& lines) {
    loop(lines, r_.constants);
    for (int64_t line = 0; r_.requantize && line < lines.lines; ++line)
      r_.requantize(lines.target + line * lines.target_step, length, r_.constants);
  };
  const std::byte* const totals = args.source;
  const Lines planes{box.planes.size(), slices.size() * rows.size() * pitch, results.outer_stride};
  // Only a divisor tells an edge row from the others by now.
  const Range alike_rows = r_.divisor && !is_flat ? interior_rows_ : rows;
  for (int64_t slice = 0; slice < slices.size(); ++slice) {
    for_each_alike(rows, alike_rows, [&](Range alike) {
      if (r_.divisor) {
        const int64_t lines = plan_.axes[kDepth].divisor(slices.begin + slice) *
                              (is_flat ? 1 : plan_.axes[kHeight].divisor(alike.begin));
        if (!is_flat && is_interior(columns)) {
          args.divisor = r_.divisor(lines * plan_.axes[kWidth].kernel);
        } else {
          add_divisors(args, lines);
        }
      }
      args.source = totals + (slice * rows.size() + alike.begin - rows.begin) * pitch;
      args.target = results.row<std::byte>(0, slice, alike.begin - rows.begin);
      block_loop(args, {is_flat ? 1 : alike.size(), pitch, results.row_stride}, planes, finish);
    });
  }
  if (!is_direct) copy_out(box, results);
}

// Points `args` at a divisor for each position. The usual kind of row has its own table, and the
// others share one that the loop multiplies. Where it cannot, windows are small and the kinds few.
void TileResults::add_divisors(LoopArgs& args, int64_t rows) {
  const bool has_table = !r_.divisors_multiply || rows == usual_slices_ * (is_flat_ ? 1 : usual_rows_);
  args.divisor = r_.divisor(has_table ? 1 : std::exchange(rows, 1));
  const int tables = layout_.divisor_tables;
  int table = int(std::find(table_rows_.begin(), table_rows_.begin() + tables, rows) - table_rows_.begin());
  const bool is_new = table == tables;
  if (is_new) table = next_table_ = (next_table_ + 1) % tables;
  std::byte* counts = scratch_ + layout_.divisors + 2 * table * layout_.divisor_bytes;
  args.counts = counts;
  args.reciprocals = counts + layout_.divisor_bytes;
  table_rows_[table] = rows;
  if (is_new) write_table(rows, args.length, counts, counts + layout_.divisor_bytes);
}

void TileResults::write_table(int64_t rows, int64_t length, std::byte* counts, std::byte* reciprocals) const {
  const WindowAxis &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
  const int64_t inner = layout_.channels;
  if (!is_flat_) return write_divisors(r_, width, columns_, inner, rows, length, counts, reciprocals);
  const int64_t row_length = columns_.size() * inner, bytes = row_length * r_.total_size;
  // The last row of each parity of divisor: uneven bins take turns between two.
  std::pair<int64_t, int64_t> written[2] = {};
  for (int64_t row = 0; row < height.outputs; ++row) {
    const int64_t divisor = height.divisor(row), at = row * bytes;
    const bool is_last = row + 1 == height.outputs;
    auto& [known, known_at] = written[divisor % 2];
    if (divisor == known && !is_last) {
      std::memcpy(counts + at, counts + known_at, bytes);
      std::memcpy(reciprocals + at, reciprocals + known_at, bytes);
    } else {
      write_divisors(r_, width, columns_, inner, rows * divisor,
                     is_last ? length - row * row_length : row_length, counts + at, reciprocals + at);
      known = divisor;
      known_at = at;
    }
  }
}

void TileResults::copy_out(const Box& box, const View& results) const {
  const Range slices = box.ranges[kDepth], rows = box.ranges[kHeight], columns = box.ranges[kWidth];
  const int64_t size = size_of(plan_.output.dtype), pixel = plan_.output.inner * size;
  const int64_t skipped =
      box.channels.begin * size - r_.output_bytes(first_lane(box, plan_, r_, layout_.channels));
  const Lines down{rows.size(), results.row_stride, output_.row_stride};
  const Lines planes{box.planes.size(), results.outer_stride, output_.outer_stride};
  const Lines along{columns.size(), r_.output_bytes(layout_.channels), pixel};
  for (int64_t slice = 0; slice < slices.size(); ++slice) {
    LoopArgs block{};
    block.source = results.row<std::byte>(0, slice, 0) + skipped;
    block.target = output_.row<std::byte>(box.planes.begin, slices.begin + slice, rows.begin) +
                   columns.begin * pixel + box.channels.begin * size;
    block_loop(block, down, planes, [&](const LoopArgs& args) {
      const Lines lines{args.lines, args.source_step, args.target_step};
      if (box.channels.size() == plan_.output.inner)
        return copy_lines(args.source, args.target, columns.size() * pixel, lines);
      for_each_line(args, lines, [&](const LoopArgs& row) {
        copy_lines(row.source, row.target, box.channels.size() * size, along);
      });
    });
  }
}

}  // namespace pyacl::cpu::pool
