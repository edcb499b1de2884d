// Which rows and columns of the input an 8-bit scale reads, and how a row is cut into tiles.
#pragma once

#include <algorithm>

#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// The depth or the height. The rows that taps read are listed in the order of their use, without those
// that a steep shrink skips and with a wrap unrolled, so an output's taps are neighbours in that list.
class RowAxis {
 public:
  RowAxis() = default;  // an axis without a pass
  explicit RowAxis(const AxisTaps& taps);

  bool has_pass() const { return !first_.empty(); }
  const std::vector<int32_t>& first() const { return first_; }

  // The entries of the list that must be there for `outputs`.
  Range sources(Range outputs) const {
    return has_pass() ? Range{low_[outputs.begin], end_of(outputs.end - 1)} : outputs;
  }
  int64_t end_of(int64_t output) const { return high_[output]; }
  int64_t input_index(int64_t entry) const { return has_pass() ? list_[entry] : entry; }

  // The most entries that are in use at once.
  int64_t span() const { return span_; }
  int64_t bytes() const { return int64_t((list_.size() + 3 * first_.size()) * sizeof(int32_t)); }

 private:
  std::vector<int32_t> list_, first_;
  std::vector<int32_t> low_, high_;  // the least first entry from an output on; the greatest end up to it
  int64_t span_ = 1;
};

// Elements that are neighbours both in a row of an array and in a row of a tile. Both places count from
// the tile's first pixel.
struct Span {
  int64_t in_array, in_tile, length;
};

// In pixels. With a wrap, `sources` runs on past the end of the row.
struct ColumnTile {
  Range outputs, sources;
  std::vector<Span> output_spans, source_spans;
};

// The width. Without a pass over it, every element counts as a pixel. Very wide pixels are cut into slabs
// of `channels`, and all tiles are run for one slab after another.
struct Columns {
  int64_t pitch, channels, size;  // `pitch` is the channels of a whole pixel
  std::vector<ColumnTile> tiles;
  std::vector<int32_t> first;  // each output's first tap, counted from its tile's first source
  int64_t least_readable = 0;  // stages may read this many elements of a source row, however short it is

  Columns() = default;
  Columns(const ScalePlan& plan, bool has_pass, int64_t slab_channels, int64_t tile_count);

  int64_t source_length(const ColumnTile& tile) const { return tile.sources.size() * channels; }
  int64_t output_length(const ColumnTile& tile) const { return tile.outputs.size() * channels; }
  int64_t readable(const ColumnTile& tile) const { return std::max(source_length(tile), least_readable); }
};

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
