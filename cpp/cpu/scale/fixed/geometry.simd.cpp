#include "cpu/scale/fixed/geometry.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// Where taps wrap, the outputs that follow count on past the end of the axis.
class Unwrapper {
 public:
  explicit Unwrapper(const AxisTaps& taps) : taps_(taps) {}

  // Outputs must come in order.
  int64_t first(int64_t output) {
    if (taps_.wraps && taps_.first[output] + lap_ < previous_ - taps_.size / 2) lap_ += taps_.size;
    return previous_ = taps_.first[output] + lap_;
  }

 private:
  const AxisTaps& taps_;
  int64_t lap_ = 0, previous_ = 0;
};

// `size` is the pixels of the array's row.
std::vector<Span> pieces_of(const Columns& columns, Range pixels, int64_t size) {
  std::vector<Span> chunks;
  for (int64_t pixel = pixels.begin, count; pixel < pixels.end; pixel += count) {
    const int64_t start = pixel % size;
    count = columns.channels < columns.pitch ? 1 : std::min(pixels.end - pixel, size - start);
    chunks.push_back({(start - pixels.begin) * columns.pitch, (pixel - pixels.begin) * columns.channels,
                      count * columns.channels});
  }
  return chunks;
}

}  // namespace

RowAxis::RowAxis(const AxisTaps& taps) : first_(taps.outputs), low_(taps.outputs), high_(taps.outputs) {
  Unwrapper unwrapper(taps);
  Range run{0, -1};  // the positions at the end of the list
  for (int64_t i = 0; i < taps.outputs; ++i) {
    const int64_t first = unwrapper.first(i);
    if (first < run.begin || first > run.end) run = {first, first};
    for (; run.end < first + taps.count[i]; ++run.end)
      list_.push_back(int32_t(run.end < taps.size ? run.end : run.end % taps.size));
    high_[i] = int32_t(list_.size());
    first_[i] = high_[i] - int32_t(run.end - first);
  }
  int32_t low = first_.back();
  for (int64_t i = taps.outputs - 1; i >= 0; --i) {
    low_[i] = low = std::min(low, first_[i]);
    span_ = std::max<int64_t>(span_, high_[i] - low);
  }
}

Columns::Columns(const ScalePlan& plan, bool has_pass, int64_t slab_channels, int64_t tile_count)
    : pitch(has_pass ? plan.input.inner : 1),
      channels(has_pass ? slab_channels : 1),
      size(plan.input.row_length() / pitch) {
  const AxisTaps& taps = plan.axes[kWidth];
  const int64_t outputs = plan.output.row_length() / pitch;
  tile_count = std::min(tile_count, outputs);
  if (has_pass) first.resize(outputs);
  // Edges at multiples of 64 keep stores aligned.
  const int64_t grain = outputs >= 256 * tile_count ? 64 : 1;
  const auto edge = [&](int64_t t) {
    return t == tile_count ? outputs : outputs / grain * t / tile_count * grain;
  };
  for (int64_t t = 0; t < tile_count; ++t) {
    ColumnTile tile{{edge(t), edge(t + 1)}, {edge(t), edge(t + 1)}, {}, {}};
    if (has_pass) {
      tile.sources = {INT64_MAX, 0};
      Unwrapper for_hull(taps), for_outputs(taps);
      for (int64_t i = tile.outputs.begin; i < tile.outputs.end; ++i) {
        const int64_t position = for_hull.first(i);
        tile.sources = {std::min(tile.sources.begin, position),
                        std::max(tile.sources.end, position + taps.count[i])};
      }
      for (int64_t i = tile.outputs.begin; i < tile.outputs.end; ++i)
        first[i] = int32_t(for_outputs.first(i) - tile.sources.begin);
    }
    tile.output_spans = pieces_of(*this, tile.outputs, outputs);
    tile.source_spans = pieces_of(*this, tile.sources, size);
    tiles.push_back(std::move(tile));
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
