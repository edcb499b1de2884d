#include "cpu/geometry/pool/row_pass.h"

namespace pyacl::cpu::pool {
namespace {

constexpr double kStoreCost = 2.5;  // a store and a loop's overhead, in loads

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

RowPass::RowPass(const WindowAxis& axis, int64_t inner, const Reduction& reduction)
    : reduction_(reduction), inner_(inner), pixel_bytes_(inner * reduction.total_size) {
  if (inner == 1 && axis.stride == 2 && axis.dilation == 1 && axis.kernel >= 2 && axis.kernel <= 20 &&
      !axis.is_adaptive() && reduction.finish_pairs) {
    picking_ = Picking::pairs;
    last_tap_is_single_ = axis.kernel % 2 == 1 && !reduction.is_idempotent;
    for (int64_t position = 0; position < axis.kernel; position += 2) {
      taps_.push_back({0, last_tap_is_single_ ? position : std::min(position, axis.kernel - 2)});
    }
    cost_ = (double(axis.kernel) + 2 * kStoreCost) / reduction.lanes;
    return;
  }

  // The window is `count` taps of the newest buffer, and the leftovers of earlier ones in taps_.
  int64_t count = axis.kernel, spacing = axis.dilation, covered = 1;
  const double row_vectors =
      double(axis.outputs == 1 ? axis.span() : axis.stride) * double(inner) / reduction.lanes;
  double spent = 0;
  Choice choice = cheapest_picking(axis, count);
  while (!axis.is_adaptive() && count >= 6) {
    const bool overlaps = reduction.is_idempotent;
    const int64_t radix = count <= 9                   ? 3
                          : overlaps || count % 4 == 0 ? 4
                          : count % 3 == 0             ? 3
                          : count % 5 == 0             ? 5
                                                       : 4;
    const int64_t fewer = overlaps ? ceil_div(count, radix) : count / radix,
                  leftover = overlaps ? 0 : count % radix;
    const double level_cost = row_vectors * (double(radix) + kStoreCost);
    const Choice next = cheapest_picking(axis, fewer + leftover + int64_t(taps_.size()));
    if (level_cost + next.cost >= choice.cost || (overlaps && covered * radix > axis.kernel)) break;
    for (int64_t i = count - leftover; i < count; ++i) taps_.push_back({int(levels_.size()), i * spacing});
    levels_.push_back({radix, spacing});
    count = fewer, spacing *= radix, covered *= radix;
    spent += level_cost;
    choice = next;
  }
  for (int64_t i = 0; i < count; ++i) {
    taps_.push_back({int(levels_.size()), std::min(i * spacing, (axis.kernel - covered) * axis.dilation)});
  }
  picking_ = choice.picking;
  cost_ = spent + choice.cost;

  // Stride 2, three channels:  R G B r g b R G B r g b R G B r  ->  R G B R G B R G B
  if (picking_ == Picking::bytes) {
    for (int64_t i = 0; i < pixels_per_shuffle(axis.stride) * pixel_bytes_; ++i) {
      picks_[i] = uint8_t(i / pixel_bytes_ * axis.stride * pixel_bytes_ + i % pixel_bytes_);
    }
  }
}

Sweep RowPass::prepare(const WindowAxis& tile, const TotalRows& rows, int64_t* offsets) const {
  const Reduction& r = reduction_;
  const auto buffer = [&](size_t index) { return rows.first_tap + int64_t(index) * rows.buffer_bytes; };
  const auto at_least_a_vector = [&](int64_t pixels) { return std::max<int64_t>(pixels * inner_, r.lanes); };
  const int64_t starts = (tile.outputs - 1) * tile.stride + 1;

  Sweep sweep{nullptr, nullptr, offsets, 0, 0, r.neutral, rows.count, rows.pitch, rows.pitch};
  int64_t pixels = starts + tile.span() - 1;
  for (size_t i = 0; i < levels_.size(); ++i) {
    const Level level = levels_[i];
    for (int64_t tap = 0; tap < level.radix; ++tap) offsets[tap] = tap * level.spacing * pixel_bytes_;
    pixels -= (level.radix - 1) * level.spacing;
    sweep.source = buffer(i), sweep.target = buffer(i + 1);
    sweep.tap_count = level.radix, sweep.length = at_least_a_vector(pixels);
    r.fold(sweep, r.constants);
  }

  sweep.source = rows.first_tap;
  sweep.tap_count = 0;
  for (const Tap& tap : taps_)
    offsets[sweep.tap_count++] = tap.buffer * rows.buffer_bytes + tap.position * pixel_bytes_;
  sweep.last_tap_is_single = last_tap_is_single_;
  if (picking_ == Picking::bytes || picking_ == Picking::pixels) {
    std::byte* picked = buffer(buffers() - 1);
    sweep.target = buffer(levels_.size() + 1);
    sweep.length = at_least_a_vector(picking_ == Picking::bytes ? starts : 1);
    if (picking_ == Picking::bytes) {
      r.fold(sweep, r.constants);
      const int64_t together = pixels_per_shuffle(tile.stride), bytes = together * pixel_bytes_;
      r.decimate(sweep.target, picked, {ceil_div(tile.outputs, together), bytes * tile.stride, bytes},
                 {rows.count, rows.pitch, rows.pitch}, picks_);
    } else {
      fold_pixels(tile, rows, sweep);
    }
    sweep.source = picked;
    sweep.tap_count = 1;
    offsets[0] = 0;
  }
  sweep.length = at_least_a_vector(tile.outputs);
  return sweep;
}

// A pixel narrower than a vector spills into the next, which is written later.
void RowPass::fold_pixels(const WindowAxis& tile, const TotalRows& rows, Sweep sweep) const {
  const std::byte* source = sweep.source;
  std::byte* target = sweep.target;
  if (tile.is_adaptive() || tile.outputs < rows.count) {
    const int64_t origin = tile.window(0).start;
    for (int64_t x = 0; x < tile.outputs; ++x) {
      const Window window = tile.window(x);
      if (tile.is_adaptive()) sweep.tap_count = window.count;
      sweep.source = source + (window.start - origin) * pixel_bytes_;
      sweep.target = target + x * pixel_bytes_;
      reduction_.fold(sweep, reduction_.constants);
    }
    return;
  }
  sweep.lines = tile.outputs, sweep.source_step = tile.stride * pixel_bytes_,
  sweep.target_step = pixel_bytes_;
  for (int64_t row = 0; row < rows.count; ++row) {
    sweep.source = source + row * rows.pitch;
    sweep.target = target + row * rows.pitch;
    reduction_.fold(sweep, reduction_.constants);
  }
}

}  // namespace pyacl::cpu::pool
