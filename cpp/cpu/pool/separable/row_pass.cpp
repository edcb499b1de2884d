#include "cpu/pool/separable/row_pass.h"

#include "cpu/pool/ranges.h"
#include "cpu/pool/separable/axis_pass.h"

namespace pyacl::cpu::pool {
namespace {

constexpr double kStoreCost = 2.5;   // a store and a loop's overhead, in loads
constexpr int64_t kMostRadix = 8;    // of a level that is one loop
constexpr int64_t kMostTaps = 32;    // of a window that has no levels, which bounds its roundings too
constexpr int64_t kLineVectors = 8;  // taps this long are lines enough for reduce_axis

}  // namespace

int64_t RowPass::pixels_per_shuffle(int64_t stride) const {
  return pixel_bytes_ > 16 ? 0 : (16 - pixel_bytes_) / (stride * pixel_bytes_) + 1;
}

RowPass::Choice RowPass::cheapest_picking(const WindowAxis& axis, int64_t taps) const {
  const double vectors = double(inner_) / reduction_.lanes, fold = double(taps) + kStoreCost;
  const double finish = vectors * (1 + kStoreCost);
  const Choice pixels{Picking::pixels, std::ceil(vectors) * fold + finish};
  if (axis.is_adaptive()) return pixels;
  if (axis.stride == 1 || axis.outputs == 1) return {Picking::all, vectors * fold};
  const int64_t together = pixels_per_shuffle(axis.stride);
  if (together == 0) return pixels;
  const Choice bytes{Picking::bytes, vectors * double(axis.stride) * fold + 2.0 / double(together) + finish};
  return bytes.cost < pixels.cost ? bytes : pixels;
}

RowPass::RowPass(const WindowAxis& whole, int64_t outputs, int64_t kernel, int64_t inner,
                 const Reduction& reduction, bool may_end_in_pairs)
    : reduction_(reduction),
      inner_(inner),
      pixel_bytes_(inner * reduction.total_size),
      slack_(std::max(2 * reduction.vector_bytes(), kWidestVector)) {
  WindowAxis axis = whole;
  axis.outputs = outputs;
  axis.kernel = kernel;
  const bool overlaps_little = axis.is_adaptive() || outputs == 1 || kernel <= 4 * axis.stride;
  if (inner == 1 && axis.stride == 2 && axis.dilation == 1 && kernel >= 2 && kernel <= 20 &&
      !axis.is_adaptive() && may_end_in_pairs && reduction.finish_pairs) {
    picking_ = Picking::pairs;
    last_tap_is_single_ = kernel % 2 == 1 && !reduction.is_idempotent;
    for (int64_t position = 0; position < kernel; position += 2) {
      taps_.push_back({0, last_tap_is_single_ ? position : std::min(position, kernel - 2)});
    }
  } else if (axis.dilation == 1 && overlaps_little &&
             kernel > (2 * inner <= reduction.lanes ? 15 : kMostTaps)) {
    plan_shrinking(axis);
  } else {
    plan_doubling(axis);
  }

  // Stride 2, three channels:  R G B r g b R G B r g b R G B r  ->  R G B R G B R G B
  if (picking_ == Picking::bytes) {
    for (int64_t i = 0; i < pixels_per_shuffle(axis.stride) * pixel_bytes_; ++i) {
      picks_[i] = uint8_t(i / pixel_bytes_ * axis.stride * pixel_bytes_ + i % pixel_bytes_);
    }
  }
}

// Each level holds a longer window at every position. Once its taps are lines, one more takes all the rest.
void RowPass::plan_doubling(const WindowAxis& axis) {
  // The window is `count` taps of the newest buffer, and the leftovers of earlier ones in taps_.
  int64_t count = axis.kernel, spacing = axis.dilation, covered = 1;
  const bool overlaps = reduction_.is_idempotent;
  const double row_vectors =
      double(axis.outputs == 1 ? axis.span() : axis.stride) * double(inner_) / reduction_.lanes;
  Choice choice = cheapest_picking(axis, count);
  while (!axis.is_adaptive() && count >= 6) {
    const bool takes_rest = count > kMostRadix + 2 && spacing * inner_ >= kLineVectors * reduction_.lanes;
    const int64_t radix = takes_rest                   ? axis.kernel / covered
                          : count <= 9                 ? 3
                          : overlaps || count % 4 == 0 ? 4
                          : count % 3 == 0             ? 3
                          : count % 5 == 0             ? 5
                                                       : 4;
    const int64_t fewer = overlaps ? ceil_div(count, radix) : count / radix,
                  leftover = overlaps ? 0 : count % radix;
    const double level_cost = row_vectors * (double(std::min(radix, kMostRadix)) + kStoreCost);
    const Choice next = cheapest_picking(axis, fewer + leftover + int64_t(taps_.size()));
    if (count <= kMostTaps && level_cost + next.cost >= choice.cost) break;
    for (int64_t i = count - leftover; i < count; ++i) taps_.push_back({int(levels_.size()), i * spacing});
    levels_.push_back({radix, spacing});
    if (takes_rest) slack_ += spacing * pixel_bytes_;
    count = fewer;
    spacing *= radix;
    covered *= radix;
    choice = next;
  }
  for (int64_t i = 0; i < count; ++i) {
    taps_.push_back({int(levels_.size()), std::min(i * spacing, (axis.kernel - covered) * axis.dilation)});
  }
  picking_ = choice.picking;
}

// Each level folds every window onto its own first pixels:  a b c d e f g h i  ->  aceg bdfh, and i is left
// over.
void RowPass::plan_shrinking(const WindowAxis& axis) {
  shrinks_ = true;
  int64_t count = axis.kernel - axis.is_adaptive();  // an uneven bin may lack the last tap
  while (count >= (2 * inner_ <= reduction_.lanes ? 10 : 16)) {
    const bool fills_vectors = count / kMostRadix * inner_ >= reduction_.lanes;
    const int64_t radix = fills_vectors ? kMostRadix : 4, kept = count / radix;
    for (int64_t i = radix * kept; i < count; ++i) taps_.push_back({int(levels_.size()), i});
    levels_.push_back({radix, kept});
    count = kept;
  }
  for (int64_t i = 0; i < count; ++i) taps_.push_back({int(levels_.size()), i});
  if (axis.is_adaptive()) taps_.push_back({0, axis.kernel - 1});
}

LoopArgs RowPass::prepare(const AxisTile& tile, const TotalRows& rows, int64_t* offsets,
                          std::byte* state) const {
  const Reduction& r = reduction_;
  const auto buffer = [&](size_t index) { return rows.buffers + int64_t(index - 1) * rows.buffer_bytes; };
  const auto at_least_a_vector = [&](int64_t pixels) { return std::max<int64_t>(pixels * inner_, r.lanes); };
  const int64_t outputs = tile.outputs.size(), stride = tile.axis.stride, starts = (outputs - 1) * stride + 1;

  int64_t level_taps[kMostRadix], pixels = starts + tile.span() - 1;
  LoopArgs args{rows.first_tap, nullptr, {level_taps, 0}, 0, r.neutral, {rows.count, rows.pitch, rows.pitch}};
  for (size_t i = 0; i < levels_.size(); args.source = buffer(++i)) {
    const auto [radix, spacing] = levels_[i];
    const int64_t step = spacing * pixel_bytes_;
    pixels = shrinks_ ? spacing : pixels - (radix - 1) * spacing;
    args.target = buffer(i + 1);
    args.tap_count = radix;
    args.length = at_least_a_vector(pixels);
    if (radix > kMostRadix) {
      WindowAxis lines;
      lines.outputs = ceil_div(pixels, spacing);
      lines.kernel = radix;
      lines.size = lines.outputs + radix - 1;
      reduce_axis(
          r, {lines, {0, lines.outputs}, {0, radix}},
          {args.source, args.target, spacing * inner_, step, step, {rows.count, rows.pitch, rows.pitch}},
          state);
      continue;
    }
    for (int64_t tap = 0; tap < radix; ++tap) level_taps[tap] = tap * step;
    shrinks_ ? reduce_windows(tile, rows, args, false) : r.reduce_totals(args, r.constants);
  }

  args.source = rows.first_tap;
  args.taps = offsets;
  args.tap_count = 0;
  for (const Tap& tap : taps_) {
    offsets[args.tap_count++] =
        (tap.buffer == 0 ? 0 : buffer(tap.buffer) - rows.first_tap) + tap.position * pixel_bytes_;
  }
  args.last_tap_is_single = last_tap_is_single_;
  if (picking_ == Picking::bytes || picking_ == Picking::pixels) {
    std::byte* picked = buffer(buffers());
    args.target = buffer(levels_.size() + 1);
    args.length = at_least_a_vector(picking_ == Picking::bytes ? starts : 1);
    if (picking_ == Picking::bytes) {
      r.reduce_totals(args, r.constants);
      const int64_t together = pixels_per_shuffle(stride), bytes = together * pixel_bytes_;
      r.decimate(args.target, picked, {ceil_div(outputs, together), bytes * stride, bytes},
                 {rows.count, rows.pitch, rows.pitch}, picks_);
    } else {
      reduce_windows(tile, rows, args, true);
    }
    args.source = picked;
    args.tap_count = 1;
    offsets[0] = 0;
  }
  args.length = at_least_a_vector(outputs);
  return args;
}

// Runs the loop at each window's first tap. The results stay in their windows' places, or are packed
// into pixels. Those narrower than a vector spill into the next, which is written later.
void RowPass::reduce_windows(const AxisTile& tile, const TotalRows& rows, LoopArgs args, bool packs) const {
  const auto fold = [&](const LoopArgs& lines) { reduction_.reduce_totals(lines, reduction_.constants); };
  if (!tile.axis.is_adaptive()) {
    const int64_t step = tile.axis.stride * pixel_bytes_;
    return block_loop(args, {tile.outputs.size(), step, packs ? pixel_bytes_ : step},
                      {rows.count, rows.pitch, rows.pitch}, fold);
  }
  const int64_t origin = tile.window(tile.outputs.begin).start;
  for (int64_t x = 0; x < tile.outputs.size(); ++x) {
    const Window window = tile.window(tile.outputs.begin + x);
    LoopArgs one = args;
    if (packs) one.tap_count -= tile.taps.size() - window.count;
    one.source += (window.start - origin) * pixel_bytes_;
    one.target += (packs ? x : window.start - origin) * pixel_bytes_;
    fold(one);
  }
}

}  // namespace pyacl::cpu::pool
