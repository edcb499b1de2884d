// The last step of pooling by tiles: from rows of totals to the output.
#pragma once

#include "cpu/pool/geometries.h"
#include "cpu/pool/ranges.h"

namespace pyacl::cpu::pool {

// A tile that ends the channels starts early enough to have as many as the others, and writes only its own.
inline int64_t first_lane(const Box& box, const PoolPlan& plan, const Reduction& r, int64_t tile_lanes) {
  return std::min(box.channels.begin * r.lanes_per_element,
                  plan.input.inner * r.lanes_per_element - tile_lanes);
}

// What TileResults needs of the scratch memory, and where.
struct ResultsLayout {
  int64_t channels;  // of a tile, in lanes
  bool flattens;     // whether narrow rows with divisors of their own finish as one long row to a slice
  int divisor_tables;
  int64_t divisor_bytes, divisors, results;

  ResultsLayout() = default;

  // For groups of so many rows, each of so many pixels.
  ResultsLayout(const PoolPlan& plan, const Reduction& reduction, int64_t rows, int64_t columns,
                int64_t channels, bool flattens, ScratchLayout& scratch);
};

bool has_one_divisor(const WindowAxis& axis);

class TileResults {
 public:
  TileResults(const PoolPlan& plan, const Reduction& reduction, const ResultsLayout& layout,
              const View& output, std::byte* scratch);

  // Whether `write` must be given the box's rows without gaps.
  bool flattens(const Box& box) const;

  // Runs `loop` on `args`, whose lines are the box's rows in order.
  void write(const Box& box, LoopArgs args, Reduction::Loop loop);

 private:
  void add_divisors(LoopArgs& args, int64_t rows);
  void write_table(int64_t rows, int64_t length, std::byte* counts, std::byte* reciprocals) const;
  void copy_out(const Box& box, const View& results) const;

  const PoolPlan& plan_;
  const Reduction& r_;
  const ResultsLayout& layout_;
  View output_;
  std::byte* scratch_;
  Range interior_rows_, interior_columns_;
  int64_t usual_slices_, usual_rows_;  // the divisors of the middle output

  // What the tables of divisors are for.
  Range columns_;
  bool is_flat_ = false;
  std::array<int64_t, 8> table_rows_{};
  int next_table_ = 0;
};

}  // namespace pyacl::cpu::pool
