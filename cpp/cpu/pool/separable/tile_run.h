// One thread's work on tiles of separable pooling.
#pragma once

#include "cpu/pool/separable/layout.h"
#include "cpu/pool/separable/margins.h"

namespace pyacl::cpu::pool {

// A TileRun holds the thread's scratch memory while it lives.
class TileRun {
 public:
  TileRun(const PoolPlan& plan, const Reduction& reduction, const SeparableLayout& layout,
          const Buffers& buffers);

  // For any box, in as many tiles as it takes.
  void write(const Box& box);

  // Joins some of a tile's chunks into SeparableLayout::partial_bytes at `partial`.
  void write_partial(const Box& tile, Range chunks, std::byte* partial) { reduce(tile, chunks, partial); }

  // Writes a tile from the partial totals of all its shares, which follow each other.
  void merge(const Box& tile, const std::byte* partials);

 private:
  void reduce(const Box& tile, Range chunks, std::byte* partial);
  void reduce_to_rows(const Box& tile, const PerAxis<AxisTile>& axes) const;
  TotalRows unfold(const Box& group, const PerAxis<AxisTile>& axes, std::byte* held) const;
  void add_constant_rows(const Box& group, const PerAxis<AxisTile>& axes, std::byte* held) const;
  void write_constant_margins(const Box& group, const PerAxis<AxisTile>& axes, std::byte* unfolded) const;
  void write_totals(const Box& group);
  Filler border_of(int64_t taps) const;

  template <class Body>
  void for_each_group(const Box& tile, const Body& body) const;

  const PoolPlan& plan_;
  const Reduction& r_;
  const SeparableLayout& layout_;
  View input_;
  const std::byte* readable_end_;
  HeldScratch memory_;
  std::byte* scratch_;
  int64_t pixel_bytes_;  // of totals
  Filler neutral_;
  std::array<Element, 2> border_;
  bool border_counts_;
  TileResults results_;
};

}  // namespace pyacl::cpu::pool
