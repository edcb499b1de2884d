// Loops for the small square windows of most networks, which keep every total in registers.
// sweeps.h says what a policy is.
#pragma once

#include <algorithm>

#include "cpu/geometry/pool/reduction.h"
#include "cpu/vector/pool/joins.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class Join, int Count, class V>
PYACL_INLINE V join_all(const V* totals) {
  if constexpr (Count == 1) {
    return totals[0];
  } else {
    return Join::join(join_all<Join, Count / 2>(totals),
                      join_all<Join, Count - Count / 2>(totals + Count / 2));
  }
}

// The totals of the windows that are open as lines pass by. Each line joins all that hold it:
//
//   lines     0 1 2 3 4 5 6      kernel 3, stride 2
//   windows   '-0-'   '-2-'
//                 '-1-'
template <class Join, int Kernel, int Stride>
struct OpenWindows {
  static constexpr int kKept = Kernel - Stride;
  static_assert(Stride == 1 || kKept <= 1, "one window opens and one closes at a time");
  using V = Vec<typename Join::Total>;
  V totals[std::max(kKept, 1)];  // the oldest first

  // Line `index` of the kKept that come before the first window's last.
  PYACL_INLINE void prime(int index, V line) {
    PYACL_UNROLL
    for (int i = 0; i < index; ++i) totals[i] = Join::join(totals[i], line);
    totals[index] = line;
  }

  // The total of the window that the next `Stride` lines close.
  PYACL_INLINE V close(const V* lines) {
    const V fresh = join_all<Join, Stride>(lines), closed = kKept ? Join::join(totals[0], fresh) : fresh;
    PYACL_UNROLL
    for (int i = 0; i + 1 < kKept; ++i) totals[i] = Join::join(totals[i + 1], fresh);
    if (kKept) totals[std::max(kKept - 1, 0)] = lines[Stride - 1];
    return closed;
  }
};

// Channels last: `Count` vectors of channels walk along a run of pixels, and each column is read once. Lines
// are pixels, and taps, at least Kernel of them, are the rows of a window's first column.
template <class Policy, int Kernel, int Stride, int Count, bool HasExtraRows>
PYACL_INLINE void walk_columns(const Policy& policy, const pool::Sweep& sweep, const int64_t (&rows)[Kernel],
                               const std::byte* source, std::byte* target, int64_t pixels,
                               const std::byte*& ahead) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>, kept = Kernel - Stride;
  const V count = splat(sweep.divisor.count.as<Total>()),
          reciprocal = splat(sweep.divisor.reciprocal.as<Total>());
  const int64_t pixel = sweep.target_step, *const extra_end = sweep.taps + sweep.tap_count - Kernel;

  const auto read_column = [&](V* column, int step) PYACL_INLINED {
    const auto row_at = [&](int64_t row) PYACL_INLINED {
      return reinterpret_cast<const Item*>(Count > 1 ? in_register(source + row) : source + row);
    };
    PYACL_UNROLL
    for (int row = 0; row < Kernel; ++row) {
      const Item* const items = row_at(rows[row]);
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        const V tap = policy.read(items + j * lanes);
        column[j * step] = row == 0 ? tap : Join::join(column[j * step], tap);
      }
    }
    if constexpr (HasExtraRows) {
      for (const int64_t* row = sweep.taps; row != extra_end; ++row) {
        const Item* const items = row_at(*row);
        PYACL_UNROLL
        for (int j = 0; j < Count; ++j)
          column[j * step] = Join::join(column[j * step], policy.read(items + j * lanes));
      }
    }
    source = moved_by(source, pixel);
  };

  OpenWindows<Join, Kernel, Stride> open[Count];
  PYACL_UNROLL
  for (int i = 0; i < kept; ++i) {
    V column[Count];
    read_column(column, 1);
    PYACL_UNROLL
    for (int j = 0; j < Count; ++j) open[j].prime(i, column[j]);
  }
  const auto step = [&]() PYACL_INLINED {
    constexpr int fresh_bytes = Stride * Count * lanes * sizeof(Item);
    PYACL_UNROLL
    for (int row = kept; row < Kernel; ++row) prefetch_span<fresh_bytes>(ahead, rows[row]);
    ahead = moved_by(ahead, fresh_bytes);
    V columns[Count * Stride];
    PYACL_UNROLL
    for (int i = 0; i < Stride; ++i) read_column(columns + i, Stride);
    PYACL_UNROLL
    for (int j = 0; j < Count; ++j)
      policy.finish(reinterpret_cast<Item*>(target) + j * lanes, open[j].close(columns + j * Stride), count,
                    reciprocal);
    target = moved_by(target, pixel);
  };
  // In pairs, a column can stay in the register that it was made in.
  if constexpr (Stride == 1 && kVectorBytes == 16 && Count > 1 && !HasExtraRows) {
    for (; pixels > 2; pixels -= 2) step(), step();
  }
  do step();
  while (--pixels > 0);
}

// Runs are short, so that memory is read and written nearly in order, and the next one is prefetched in
// order.
template <class Policy, int Kernel, int Stride>
void sweep_columns(const pool::Sweep& given, const pool::Constants& constants) {
  constexpr int64_t kRunBytes = 4096, kShortestRun = 12;
  constexpr int lanes = kLanes<typename Policy::Join::Total>, many = kVectorBytes == 16 ? 4 : 2;
  constexpr int64_t step = lanes * sizeof(typename Policy::Item);
  const Policy policy(constants);
  const pool::Sweep sweep = given;
  int64_t rows[Kernel];
  std::copy_n(sweep.taps + sweep.tap_count - Kernel, Kernel, rows);
  const int64_t bytes = sweep.length * sizeof(typename Policy::Item);
  const int64_t runs =
      std::max<int64_t>(sweep.lines / std::max(kRunBytes / sweep.source_step, kShortestRun), 1);
  const int64_t longest = ceil_div(sweep.lines, runs);
  for (int64_t first = 0; first < sweep.lines; first += longest) {
    const int64_t pixels = std::min(longest, sweep.lines - first);
    const std::byte* const source = sweep.source + first * sweep.source_step;
    std::byte* const target = sweep.target + first * sweep.target_step;
    const std::byte* ahead = moved_by(
        source, std::max<int64_t>(pixels * sweep.source_step, 2048) + (Kernel - Stride) * sweep.target_step);
    int64_t x = 0;
    for (; x + many * step <= bytes && sweep.tap_count == Kernel; x += many * step)
      walk_columns<Policy, Kernel, Stride, many, false>(policy, sweep, rows, source + x, target + x, pixels,
                                                        ahead);
    if constexpr (Kernel == 3) {
      for (; x + many * step <= bytes; x += many * step)
        walk_columns<Policy, Kernel, Stride, many, true>(policy, sweep, rows, source + x, target + x, pixels,
                                                         ahead);
    }
    for (; x < bytes; x += step) {
      const int64_t at = std::min(x, bytes - step);
      walk_columns<Policy, Kernel, Stride, 1, true>(policy, sweep, rows, source + at, target + at, pixels,
                                                    ahead);
    }
  }
}

// Few channels: walks down strips one vector wide. Each input row is joined along its length once,
// and waits in a register for the windows that hold it. Loads at the edges reach into the
// neighbouring rows, and gates drop those lanes. Kernel 3, stride 1, first strip:
//
//   tap 0    .  x0 x1 x2      . is gated
//   tap 1    x0 x1 x2 x3
//   tap 2    x1 x2 x3 x4
//
// With stride 2 each tap is two vectors that cover two columns of the window; pairs join at the end.
template <class Policy, int Kernel, int Stride>
void sweep_strips(const pool::Strips& given, const pool::Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>, taps = (Kernel + Stride - 1) / Stride, kept = Kernel - Stride;
  const Policy policy(constants);
  const pool::Strips strips = given;
  const V neutral = splat(Join::kNeutral);
  const int64_t whole_rows = std::min(strips.rows.count, (strips.present.end - kept) / Stride);

  for (int64_t plane = 0; plane < strips.planes.count; ++plane) {
    const std::byte* source = strips.source + plane * strips.planes.source_step;
    std::byte* target = strips.target + plane * strips.planes.target_step;
    const auto* gate = reinterpret_cast<const Total*>(strips.gates);
    const std::byte *source_ahead = moved_by(source, strips.source_ahead),
                    *target_ahead = moved_by(target, strips.target_ahead);
    for (int64_t next = 0; next < strips.length; next += lanes) {
      const int64_t x = std::min(next, strips.length - lanes);
      V gates[Stride][taps];
      PYACL_UNROLL
      for (int i = 0; i < taps * Stride; ++i, gate += lanes)
        gates[i % Stride][i / Stride] = Join::gate(load(gate));

      const std::byte* line = source + x * Stride * int64_t{sizeof(Item)};
      // Fills in a line of each half. Inside, a maximum takes a last single column with the one before it.
      const auto read_row = [&](V* lines, bool is_inside) PYACL_INLINED {
        PYACL_UNROLL
        for (int half = 0; half < Stride; ++half) {
          V shifted[taps];
          PYACL_UNROLL
          for (int tap = 0; tap < taps; ++tap) {
            const auto* items =
                reinterpret_cast<const Item*>(
                    line + tap * (Stride == 2 ? 2 * int64_t{sizeof(Item)} : strips.tap_step)) +
                half * lanes;
            const bool is_single = (tap + 1) * Stride > Kernel;
            shifted[tap] = is_inside && (!is_single || Join::kIsIdempotent)
                               ? policy.read(items - is_single)
                               : Join::pass(gates[half][tap], policy.read(items));
          }
          lines[half * Stride] = join_all<Join, taps>(shifted);
        }
        line = moved_by(line, strips.rows.source_step);
      };
      int64_t row_index = 0;
      const auto read_if_present = [&](V* lines) PYACL_INLINED {
        lines[0] = lines[(Stride - 1) * Stride] = neutral;
        if (row_index >= strips.present.begin && row_index < strips.present.end) read_row(lines, false);
        ++row_index;
      };

      OpenWindows<Join, Kernel, Stride> open[Stride];
      V lines[Stride * Stride];
      PYACL_UNROLL
      for (int i = 0; i < kept; ++i) {
        read_if_present(lines);
        PYACL_UNROLL
        for (int half = 0; half < Stride; ++half) open[half].prime(i, lines[half * Stride]);
      }
      std::byte* results = target + x * int64_t{sizeof(Item)};
      int64_t row = 0;
      const auto write_row = [&]() PYACL_INLINED {
        prefetch_span<Stride * Stride * lanes * sizeof(Item)>(source_ahead, 0);
        prefetch(target_ahead);
        source_ahead = moved_by(source_ahead, Stride * Stride * lanes * sizeof(Item));
        target_ahead = moved_by(target_ahead, lanes * sizeof(Item));
        V total = open[0].close(lines);
        if constexpr (Stride == 2) total = Join::join_pairs(total, open[1].close(lines + Stride));
        V count{}, reciprocal{};
        if constexpr (!Join::kIsIdempotent) {
          const Total* counts = reinterpret_cast<const Total*>(strips.divisors[row]) + x;
          count = load(counts), reciprocal = load(counts + strips.length);
        }
        policy.finish(reinterpret_cast<Item*>(results), total, count, reciprocal);
        results = moved_by(results, strips.rows.target_step);
      };
      const auto write_whole_rows = [&](bool is_inside) PYACL_INLINED {
        for (; row < whole_rows; ++row) {
          PYACL_UNROLL
          for (int i = 0; i < Stride; ++i) read_row(lines + i, is_inside);
          write_row();
        }
      };
      x >= strips.inside.begin&& x + lanes <= strips.inside.end ? write_whole_rows(true)
                                                                : write_whole_rows(false);
      for (row_index += Stride * row; row < strips.rows.count; ++row) {
        PYACL_UNROLL
        for (int i = 0; i < Stride; ++i) read_if_present(lines + i);
        write_row();
      }
    }
  }
}

template <class Policy, int Kernel, int Stride>
constexpr pool::FusedLoops fused_loops() {
  pool::FusedLoops loops{Kernel, Stride, nullptr, sweep_strips<Policy, Kernel, Stride>};
  if constexpr (Kernel > Stride) loops.columns = sweep_columns<Policy, Kernel, Stride>;
  return loops;
}

}  // namespace pyacl::cpu::PYACL_TARGET
