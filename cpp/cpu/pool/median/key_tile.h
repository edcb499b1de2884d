// The keys that a box of outputs reads, with the border in place.
#pragma once

#include "cpu/pool/box_grid.h"
#include "cpu/pool/median/keys.h"

namespace pyacl::cpu::PYACL_TARGET::median {

// A tile holds every position that its windows span on an axis, or else each window's own taps in turn.
struct TileAxis {
  const WindowAxis& windows;
  bool is_spanned;

  int64_t output_step() const { return is_spanned ? windows.stride : windows.kernel; }
  int64_t tap_step() const { return is_spanned ? windows.dilation : 1; }
  int64_t length(int64_t outputs) const {
    return (outputs - 1) * output_step() + (windows.kernel - 1) * tap_step() + 1;
  }

  int64_t position(int64_t first_output, int64_t place) const {
    if (is_spanned) return first_output * windows.stride - windows.before + place;
    return (first_output + place / windows.kernel) * windows.stride - windows.before +
           place % windows.kernel * windows.dilation;
  }

  // Whether a tap there is left out, whatever it would read.
  bool drops(int64_t position) const {
    return position >= windows.size + windows.after ||
           (windows.border == Border::exclude && (position < 0 || position >= windows.size));
  }
};

template <class Key>
struct KeyTile {
  using V = Vec<Key>;
  // How far ahead in the tile to prefetch: its short rows defeat the hardware's prefetcher.
  static constexpr int64_t kPrefetchBytes = 4096;

  Key* keys;
  Key* absent;    // -1 for a tap that is left out or missing, and else 0. Null if no tap can be
  int64_t pitch;  // of a row: with a vector to spare
  bool has_absent = false, has_nan = false;

  // For one plane.
  void fill(const PoolPlan& plan, const Keys<Key>& rule, const PerAxis<TileAxis>& axes, const pool::Box& box,
            const View& input) {
    const auto& [depth, height, width] = axes;
    const int64_t slices = depth.length(box.ranges[kDepth].size()),
                  rows = height.length(box.ranges[kHeight].size());
    const int64_t length = width.length(box.ranges[kWidth].size()) * box.channels.size();
    const int64_t ahead = std::max<int64_t>(kPrefetchBytes / (length * sizeof(Key)), 1) * input.row_stride;
    V greatest = splat(rule.kLeast);
    for (int64_t slice = 0, at = 0; slice < slices; ++slice) {
      const int64_t z = depth.position(box.ranges[kDepth].begin, slice), d = depth.windows.source(z);
      for (int64_t row = 0; row < rows; ++row, at += pitch) {
        const int64_t y = height.position(box.ranges[kHeight].begin, row), h = height.windows.source(y);
        if (depth.drops(z) || height.drops(y)) {
          drop(at, length);
          continue;
        }
        const Key* const source =
            d == kOutside || h == kOutside ? nullptr : input.row<Key>(box.planes.begin, d, h);
        greatest = max(greatest, fill_row(plan, rule, width, box, source, at, ahead));
      }
      poll_interrupt(rows * length);
    }
    has_nan = rule.are_floats && any(greatest == rule.kGreatest);
  }

 private:
  void drop(int64_t at, int64_t count) {
    if (!absent) return;  // then no window reads them
    std::fill_n(absent + at, count, -1);
    has_absent = true;
  }

  // `source` is null for a row of the constant border.
  V fill_row(const PoolPlan& plan, const Keys<Key>& rule, const TileAxis& axis, const pool::Box& box,
             const Key* source, int64_t at, int64_t ahead) {
    const int64_t channels = box.channels.size(), places = axis.length(box.ranges[kWidth].size());
    V greatest = splat(rule.kLeast);
    for (int64_t place = 0, pixels; place < places; place += pixels, at += pixels * channels) {
      const int64_t x = axis.position(box.ranges[kWidth].begin, place), w = axis.windows.source(x);
      const bool is_run = axis.is_spanned && x >= 0 && x < axis.windows.size && channels == plan.input.inner;
      pixels = is_run ? std::min(places - place, axis.windows.size - x) : 1;
      const int64_t count = pixels * channels;
      if (axis.drops(x)) {
        drop(at, count);
        continue;
      }
      if (source && w != kOutside) {
        greatest = max(greatest, rule.convert(source + w * plan.input.inner + box.channels.begin, keys + at,
                                              count, ahead));
      } else {
        std::fill_n(keys + at, count, rule.border);
        greatest = max(greatest, splat(rule.border));
      }
      if (absent) mark_missing(rule, at, count);
    }
    return greatest;
  }

  void mark_missing(const Keys<Key> rule, int64_t at, int64_t count) {
    if (!rule.has_nodata) return void(std::fill_n(absent + at, count, 0));
    V found{};
    for (int64_t i = at; i < at + count; i += rule.lanes) {
      const V marks = rule.are_missing(load(keys + i));
      store(absent + i, marks);
      found |= marks;  // lanes past the end can only cost time
    }
    has_absent |= any(found != 0);
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET::median
