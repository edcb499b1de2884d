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

// `Columns` at a time, so that their sums hide each other's latency.
template <int Columns, class Source, class Target>
PYACL_NOINLINE void add_each_window(const WindowLines& axis, int64_t columns, const Source source,
                                    const Target target) {
  const std::byte* const* const lines = axis.lines.data();
  for (int64_t output = 0, outputs = int64_t(axis.windows.size()); output < outputs; ++output) {
    const Range window = axis.windows[output];
    for (int64_t next = 0; next < columns; next += Columns) {
      const int64_t first = std::min(next, columns - Columns);
      typename Source::Total totals[Columns];
      PYACL_UNROLL
      for (int i = 0; i < Columns; ++i) totals[i] = source.at(lines[window.begin], first + i);
      for (int64_t line = window.begin + 1; line < window.end; ++line) {
        PYACL_UNROLL
        for (int i = 0; i < Columns; ++i) source.add(totals[i], lines[line], first + i);
      }
      PYACL_UNROLL
      for (int i = 0; i < Columns; ++i) target.write(output, first + i, totals[i]);
    }
  }
}

// What is kept of a suffix. Without holes, its pivot and its count follow from those of its last line.
template <class V, bool Holes>
struct Suffix {
  Moments<V, Holes> total;

  PYACL_INLINE void keep(const Moments<V, Holes>& all) { total = all; }
  PYACL_INLINE Moments<V, Holes> moments(const Moments<V, Holes>&, int64_t) const { return total; }
};

template <class V>
struct Suffix<V, false> {
  V sum, squares;

  PYACL_INLINE void keep(const Moments<V, false>& all) { sum = all.sum, squares = all.squares; }
  PYACL_INLINE Moments<V, false> moments(const Moments<V, false>& last, int64_t lines) const {
    return {last.pivot, sum, squares, last.count * Lane<V>(lines)};
  }
};

// The windows that begin within one are each a suffix of it, and a prefix of what follows.
template <class Source, class V, bool Holes>
PYACL_NOINLINE void add_shared_windows(const WindowLines& axis, int64_t columns, const Source source,
                                       const Target<V, Holes> target, Suffix<V, Holes>* __restrict suffixes) {
  const std::byte* const* const lines = axis.lines.data();
  const Range* const windows = axis.windows.data();
  const int64_t outputs = int64_t(axis.windows.size()), spacing = axis.spacing;
  for (int64_t phase = 0; phase < spacing; ++phase) {
    for (int64_t first = phase, end = phase; first < outputs; first = end) {
      const auto [begin, split] = windows[first];
      while (end < outputs && windows[end].begin < split) end += spacing;
      for (int64_t column = 0; column < columns; ++column) {
        const auto last = source.at(lines[split - 1], column);
        auto total = last;
        suffixes[split - 1 - begin].keep(total);
        for (int64_t line = split - 2; line >= begin; --line)
          source.add(total, lines[line], column), suffixes[line - begin].keep(total);
        for (int64_t output = first, next = split; output < end; output += spacing) {
          const Range window = windows[output];
          if (next == split && next < window.end) total = source.at(lines[next++], column);
          while (next < window.end) source.add(total, lines[next++], column);
          auto whole = suffixes[window.begin - begin].moments(last, split - window.begin);
          if (next > split) whole.add(total);
          target.write(output, column, whole);
        }
      }
    }
  }
}

// `suffixes` has room for a window's taps, where windows overlap.
template <class Source, class V, bool Holes>
void add_windows(const WindowLines& axis, int64_t columns, const Source& source,
                 const Target<V, Holes>& target, std::byte* suffixes) {
  if (axis.overlap) {
    add_shared_windows(axis, columns, source, target, reinterpret_cast<Suffix<V, Holes>*>(suffixes));
  } else if (columns == 4 || columns >= 8) {  // of other counts, the last four would repeat too many
    add_each_window<4>(axis, columns, source, target);
  } else {
    add_each_window<1>(axis, columns, source, target);
  }
  poll_interrupt(int64_t(axis.lines.size()) * columns);
}

}  // namespace pyacl::cpu::PYACL_TARGET::spread
