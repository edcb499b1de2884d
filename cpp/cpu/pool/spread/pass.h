// One pass of a variance: the windows of an axis, over lines of vectors.
#pragma once

#include "cpu/pool/spread/lines.h"
#include "cpu/pool/spread/moments.h"
#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu::PYACL_TARGET::spread {

using cpu::spread::WindowLines;

// Where a pass leaves its moments, or if it is the last, its results.
template <class V, bool Holes>
struct Target {
  std::byte* first;
  int64_t step;  // from one output's line to the next
  bool is_last, centres, is_whole, roots;

  PYACL_INLINE void write(int64_t output, int64_t column, Moments<V, Holes> total) const {
    std::byte* const line = first + output * step;
    if (!is_last) {
      if (centres) total.centre();
      return Held<V, Holes>::write(line + column * Held<V, Holes>::kBytes, total);
    }
    const V variance = total.variance(is_whole), result = roots ? sqrt(variance) : variance;
    store(line + column * sizeof(V), Holes ? (total.count == 0 ? splat(kNoTaps) : result) : result);
  }

  static constexpr Lane<V> kNoTaps = -1;  // as a result
};

template <class Source, class Target>
PYACL_NOINLINE void add_each_window(const WindowLines& axis, int64_t columns, const Source source,
                                    const Target target) {
  const std::byte* const* const lines = axis.lines.data();
  for (int64_t output = 0, outputs = int64_t(axis.windows.size()); output < outputs; ++output) {
    const Range window = axis.windows[output];
    for (int64_t column = 0; column < columns; ++column) {
      typename Source::Total total = source.at(lines[window.begin], column);
      for (int64_t line = window.begin + 1; line < window.end; ++line) source.add(total, lines[line], column);
      target.write(output, column, total);
    }
  }
}

// The windows that begin within one are each a suffix of it, and a prefix of what follows.
template <class Source, class Target>
PYACL_NOINLINE void add_shared_windows(const WindowLines& axis, int64_t columns, const Source source,
                                       const Target target, typename Source::Total* __restrict suffixes) {
  const std::byte* const* const lines = axis.lines.data();
  const Range* const windows = axis.windows.data();
  const int64_t outputs = int64_t(axis.windows.size()), spacing = axis.spacing;
  for (int64_t phase = 0; phase < spacing; ++phase) {
    for (int64_t first = phase, end = phase; first < outputs; first = end) {
      const auto [begin, split] = windows[first];
      while (end < outputs && windows[end].begin < split) end += spacing;
      for (int64_t column = 0; column < columns; ++column) {
        auto total = suffixes[split - 1 - begin] = source.at(lines[split - 1], column);
        for (int64_t line = split - 2; line >= begin; --line)
          source.add(total, lines[line], column), suffixes[line - begin] = total;
        for (int64_t output = first, next = split; output < end; output += spacing) {
          const Range window = windows[output];
          if (next == split && next < window.end) total = source.at(lines[next++], column);
          while (next < window.end) source.add(total, lines[next++], column);
          auto whole = suffixes[window.begin - begin];
          if (next > split) whole.add(total);
          target.write(output, column, whole);
        }
      }
    }
  }
}

// `suffixes` has room for a window's taps, where windows overlap.
template <class Source, class Target>
void add_windows(const WindowLines& axis, int64_t columns, const Source& source, const Target& target,
                 std::byte* suffixes) {
  if (axis.overlap) {
    add_shared_windows(axis, columns, source, target, reinterpret_cast<typename Source::Total*>(suffixes));
  } else {
    add_each_window(axis, columns, source, target);
  }
  poll_interrupt(int64_t(axis.lines.size()) * columns);
}

}  // namespace pyacl::cpu::PYACL_TARGET::spread
