// One axis of a tile: some of its outputs, and some of the taps of each.
#pragma once

#include "plan/window.h"

namespace pyacl::cpu::pool {

// WindowAxis says what the functions of the same names mean.
struct AxisTile {
  const WindowAxis& axis;
  Range outputs, taps;

  // The input indices that are at hand, one range after the other. There are two where a border wraps.
  Range held[2] = {{0, axis.size}, {}};

  int64_t span() const { return (taps.size() - 1) * axis.dilation + 1; }

  Window window(int64_t output) const {
    const Window all = axis.window(output);
    return {all.start + taps.begin * axis.dilation,
            std::clamp<int64_t>(all.count - taps.begin, 0, taps.size())};
  }

  Window reads(int64_t output) const {
    Window part = window(output);
    if (repeats_input(axis.border)) return part;
    const auto taps_in = [&](int64_t length) {
      return axis.dilation == 1 ? length : ceil_div(length, axis.dilation);
    };
    if (part.start < 0) {
      const int64_t skipped = taps_in(-part.start);
      part = {part.start + skipped * axis.dilation, part.count - skipped};
    }
    return {part.start, std::max<int64_t>(std::min(part.count, taps_in(axis.size - part.start)), 0)};
  }

  int64_t divisor(int64_t output) const {
    return (axis.border == Border::exclude ? reads(output) : window(output)).count;
  }

  Range interior() const {
    const int64_t before = axis.before - taps.begin * axis.dilation;
    if (axis.is_adaptive() || axis.size + before < span()) return {};
    return {ceil_div(std::max<int64_t>(before, 0), axis.stride),
            (axis.size + before - span()) / axis.stride + 1};
  }

  // From the first tap to past the last, overhang included.
  Range positions() const {
    const Window last = window(outputs.end - 1);
    return {window(outputs.begin).start, last.start + (axis.is_adaptive() ? last.count : span())};
  }

  int64_t held_count() const { return held[0].size() + held[1].size(); }

  // Calls `body(held range, its first slot)`.
  template <class Body>
  void for_each_held(const Body& body) const {
    body(held[0], 0);
    if (held[1].size() > 0) body(held[1], held[0].size());
  }

  // Where among the held indices the one that `position` reads is.
  int64_t slot(int64_t position) const {
    const int64_t index = axis.source(position);
    return index >= held[0].begin ? index - held[0].begin : index + held[0].size();
  }

  // Holds only what the taps read, but in ranges of at least `least` if the axis has so many.
  // That is at most twice `least` more than there are positions.
  void hold_sources(int64_t least);
};

}  // namespace pyacl::cpu::pool
