// Applies a scale's passes to tiles of its output, in any order of axes and in bounded scratch.
#pragma once

#include <algorithm>
#include <utility>

#include "cpu/kernel.h"
#include "plan/scale.h"

namespace pyacl::cpu::scalar {

// `Math` says what is summed:
//   Value, Sum                          what lies between passes, and what gathers the taps
//   load(elements, count, values), store(values, count, elements)
//   start(pass, output) -> Sum
//   add(pass, tap, values, count, sums) with `tap` an index into the axis's weights
//   finish(pass, sum) -> Value
// Taps are added in the order of the input, so no tiling changes a sum.
template <class Math>
class TiledScale : public Kernel {
 public:
  explicit TiledScale(const ScalePlan& plan) : plan_(plan), math_(plan) {
    const Tensor& output = plan.output;
    extent_ = {output.size[kDepth], output.size[kHeight], output.size[kWidth], output.inner};
    tile_ = extent_;
    // Halve the longest side, but channels first: tiles overlap on every other axis.
    while (tile_[0] * tile_[1] * tile_[2] * tile_[kInner] > kTileElements) {
      int64_t& side =
          tile_[kInner] > 8 ? tile_[kInner] : *std::max_element(tile_.begin(), tile_.begin() + kInner);
      side = ceil_div(side, 2);
    }
    units = output.outer * tiles(kDepth) * tiles(kHeight);
    unit_nanoseconds = 6 * (double(plan.input.elements()) + double(output.elements())) / double(units);
    rows_per_unit = tile_[kHeight];
  }

  void run(const Buffers& buffers, Range range) const override {
    Level* levels = reinterpret_cast<Level*>(scratch(4 * sizeof(Level)));
    const int passes = int(plan_.passes.size());
    const int64_t per_unit = tiles(kWidth) * tiles(kInner);
    for (int64_t tile = range.begin * per_unit; tile < range.end * per_unit; ++tile) {
      Ranges ranges;
      int64_t outer = tile;
      for (int axis = kInner; axis >= 0; --axis) {
        const int64_t begin = outer % tiles(axis) * tile_[axis];
        ranges[axis] = {begin, std::min(begin + tile_[axis], extent_[axis])};
        outer /= tiles(axis);
      }
      compute(buffers.input, outer, passes, ranges, levels);
      for_each_run(buffers.output, outer, ranges, [&](std::byte* elements, int64_t offset, int64_t count) {
        math_.store(levels[passes].values + offset, count, elements);
      });
    }
  }

 private:
  static constexpr int kInner = 3;
  static constexpr int64_t kLevelElements = 1 << 14, kTileElements = kLevelElements / 2;
  using Ranges = std::array<Range, 4>;

  // Ranges after some number of passes.
  struct Level {
    typename Math::Sum sums[kLevelElements];
    typename Math::Value values[kLevelElements];
  };

  int64_t tiles(int axis) const { return ceil_div(extent_[axis], tile_[axis]); }

  // Calls `body(elements, offset, count)` for each run of `ranges` that is dense in `view`.
  template <class Body>
  void for_each_run(const View& view, int64_t outer, const Ranges& ranges, const Body& body) const {
    const int64_t inner = plan_.input.inner, bytes = size_of(plan_.input.dtype);
    const int64_t pixels = ranges[kInner].size() == inner ? ranges[kWidth].size() : 1,
                  count = pixels * ranges[kInner].size();
    int64_t offset = 0;
    for (int64_t d = ranges[kDepth].begin; d < ranges[kDepth].end; ++d)
      for (int64_t h = ranges[kHeight].begin; h < ranges[kHeight].end; ++h)
        for (int64_t w = ranges[kWidth].begin; w < ranges[kWidth].end; w += pixels, offset += count)
          body(view.row<std::byte>(outer, d, h) + (w * inner + ranges[kInner].begin) * bytes, offset, count);
  }

  // Leaves `ranges`, as they are after `passes` passes, in levels[passes].
  void compute(const View& input, int64_t outer, int passes, const Ranges& ranges, Level* levels) const {
    Level& level = levels[passes];
    poll_interrupt(kLevelElements);
    if (passes == 0) {
      return for_each_run(input, outer, ranges,
                          [&](const std::byte* elements, int64_t offset, int64_t count) {
                            math_.load(elements, count, level.values + offset);
                          });
    }
    const ScalePass& pass = plan_.passes[passes - 1];
    const AxisTaps& taps = plan_.axes[pass.axis];
    const Range outputs = ranges[pass.axis];
    int64_t lines = 1, run = 1;  // they make [lines, outputs, run]
    for (int axis = 0; axis < 4; ++axis)
      if (axis != pass.axis) (axis < pass.axis ? lines : run) *= ranges[axis].size();
    const auto sums_of = [&](int64_t line, int64_t i) {
      return level.sums + (line * outputs.size() + i - outputs.begin) * run;
    };
    for (int64_t line = 0; line < lines; ++line)
      for (int64_t i = outputs.begin; i < outputs.end; ++i)
        std::fill_n(sums_of(line, i), run, math_.start(pass, i));

    Ranges source = ranges;
    Range& chunk = source[pass.axis];
    for (Range sources : taps.sources(outputs)) {
      for (chunk.begin = sources.begin; chunk.begin < sources.end; chunk.begin = chunk.end) {
        chunk.end = std::min(sources.end, chunk.begin + kLevelElements / (lines * run));
        bool computed = false;  // a chunk may lie between the taps of a steep shrink
        for (int64_t i = outputs.begin; i < outputs.end; ++i) {
          for (int64_t first :
               {taps.first[i] - taps.size, int64_t(taps.first[i])}) {  // wrapped taps, the rest
            const int64_t begin = std::max(first, chunk.begin),
                          end = std::min(first + taps.count[i], chunk.end);
            if (begin >= end) continue;
            if (!std::exchange(computed, true)) compute(input, outer, passes - 1, source, levels);
            for (int64_t line = 0; line < lines; ++line)
              for (int64_t at = begin; at < end; ++at)
                math_.add(pass, i * taps.width + at - first,
                          levels[passes - 1].values + (line * chunk.size() + at - chunk.begin) * run, run,
                          sums_of(line, i));
          }
        }
      }
    }
    for (int64_t k = 0; k < lines * outputs.size() * run; ++k)
      level.values[k] = math_.finish(pass, level.sums[k]);
  }

  const ScalePlan& plan_;
  Math math_;
  std::array<int64_t, 4> extent_, tile_;
};

}  // namespace pyacl::cpu::scalar
