// Loops for the small square windows of most networks, which keep every total in registers.
// sweeps.h says what a policy is.
#pragma once

#include <algorithm>

#include "cpu/kernels/pool/joins.h"
#include "cpu/pool/reduction.h"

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

// Channels last: four pixels at a time, which share the columns that their windows overlap in.
// Lines are pixels, and taps are the rows of a window's first column.
//
//   columns   0 1 2 3 4 5 6 7 8      kernel 3, stride 2
//   outputs   '-0-'   '-2-'
//                 '-1-'   '-3-'
//
// With TwoRows, the row below is done too: it shares every tap but the first, and has the last to itself.
template <class Policy, int Kernel, int Stride, bool TwoRows>
void sweep_columns(const pool::Sweep& given, const pool::Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>, pixels = pool::kPixelsTogether, span = (pixels - 1) * Stride + Kernel;
  const Policy policy(constants);
  const pool::Sweep sweep = given;
  const V count = splat(sweep.divisor.count.as<Total>()),
          reciprocal = splat(sweep.divisor.reciprocal.as<Total>());
  const int64_t pixel = sweep.target_step, *const end = sweep.taps + sweep.tap_count;
  const int64_t *const first = sweep.taps + TwoRows, *const last = end - TwoRows;

  for (int64_t next_line = 0; next_line < sweep.lines; next_line += pixels) {
    const int64_t line = std::min(next_line, sweep.lines - pixels);
    const std::byte* block = sweep.source + line * sweep.source_step;
    for (int64_t next = 0; next < sweep.length; next += lanes) {
      const int64_t x = std::min(next, sweep.length - lanes) * int64_t{sizeof(Item)};
      for (const int64_t* tap = end - sweep.fresh_taps; tap != end; ++tap) {
        prefetch_span<pixels * Stride * lanes * sizeof(Item)>(block,
                                                              *tap + sweep.ahead + pixels * Stride * x);
      }
      const auto read = [&](int64_t row, int column) PYACL_INLINED {
        return policy.read(reinterpret_cast<const Item*>(block + x + row + column * pixel));
      };
      const auto finish = [&](const V* columns, std::byte* target) PYACL_INLINED {
        PYACL_UNROLL
        for (int i = 0; i < pixels; ++i) {
          // Two neighbours join the columns that they share only once.
          const V shared = join_all<Join, Kernel - Stride>(columns + (i | 1) * Stride);
          const V own = join_all<Join, Stride>(columns + i * Stride + i % 2 * (Kernel - Stride));
          policy.finish(reinterpret_cast<Item*>(target + (line + i) * pixel + x), Join::join(shared, own),
                        count, reciprocal);
        }
      };
      V columns[span];
      PYACL_UNROLL
      for (int i = 0; i < span; ++i) columns[i] = read(*first, i);
      for (const int64_t* tap = first + 1; tap != last; ++tap) {
        PYACL_UNROLL
        for (int i = 0; i < span; ++i) columns[i] = Join::join(columns[i], read(*tap, i));
      }
      if constexpr (TwoRows) {
        PYACL_UNROLL
        for (int row = 0; row < 2; ++row) {
          V whole[span];
          PYACL_UNROLL
          for (int i = 0; i < span; ++i)
            whole[i] = Join::join(columns[i], read(row == 0 ? first[-1] : *last, i));
          finish(whole, sweep.target + row * sweep.second_row);
        }
      } else {
        finish(columns, sweep.target);
      }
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

  for (int64_t plane = 0; plane < strips.planes.count; ++plane) {
    const std::byte* source = strips.source + plane * strips.planes.source_step;
    std::byte* target = strips.target + plane * strips.planes.target_step;
    const auto* gate = reinterpret_cast<const Total*>(strips.gates);
    int64_t progress = 0;
    for (int64_t next = 0; next < strips.length; next += lanes) {
      const int64_t x = std::min(next, strips.length - lanes);
      V gates[Stride][taps], rows[Stride][Kernel];
      PYACL_UNROLL
      for (int i = 0; i < taps * Stride; ++i, gate += lanes)
        gates[i % Stride][i / Stride] = Join::gate(load(gate));

      int64_t offset = x * Stride * int64_t{sizeof(Item)}, left = strips.present.size();
      const auto read_row = [&](int slot, bool is_present) PYACL_INLINED {
        PYACL_UNROLL
        for (int half = 0; half < Stride; ++half) rows[half][slot] = neutral;
        if (!is_present) return;
        PYACL_UNROLL
        for (int half = 0; half < Stride; ++half) {
          V shifted[taps];
          PYACL_UNROLL
          for (int tap = 0; tap < taps; ++tap) {
            const auto* items = reinterpret_cast<const Item*>(source + (offset + tap * strips.tap_step));
            shifted[tap] = Join::pass(gates[half][tap], policy.read(items + half * lanes));
          }
          rows[half][slot] = join_all<Join, taps>(shifted);
        }
        offset += strips.rows.source_step;
        --left;
      };

      PYACL_UNROLL
      for (int slot = 0; slot < kept; ++slot) read_row(slot, slot >= strips.present.begin && left > 0);
      std::byte* results = target + x * int64_t{sizeof(Item)};
      for (int64_t row = 0; row < strips.rows.count; ++row, progress += lanes * sizeof(Item)) {
        prefetch_span<Stride * Stride * lanes * sizeof(Item)>(
            source, strips.source_ahead + Stride * Stride * progress);
        prefetch(target, strips.target_ahead + progress);
        PYACL_UNROLL
        for (int slot = kept; slot < Kernel; ++slot) read_row(slot, left > 0);
        V total = join_all<Join, Kernel>(rows[0]);
        if constexpr (Stride == 2) total = Join::join_pairs(total, join_all<Join, Kernel>(rows[1]));
        V count{}, reciprocal{};
        if constexpr (!Join::kIsIdempotent) {
          const Total* counts = reinterpret_cast<const Total*>(strips.divisors[row]) + x;
          count = load(counts), reciprocal = load(counts + strips.length);
        }
        policy.finish(reinterpret_cast<Item*>(results + row * strips.rows.target_step), total, count,
                      reciprocal);
        PYACL_UNROLL
        for (int i = 0; i < kept * Stride; ++i)
          rows[i % Stride][i / Stride] = rows[i % Stride][i / Stride + Stride];
      }
    }
  }
}

template <class Policy, int Kernel, int Stride>
constexpr pool::FusedLoops fused_loops() {
  pool::FusedLoops loops{Kernel, Stride, nullptr, nullptr, sweep_strips<Policy, Kernel, Stride>};
  if constexpr (Kernel > Stride) loops.columns = sweep_columns<Policy, Kernel, Stride, false>;
  if constexpr (Stride == 1) loops.columns_of_two_rows = sweep_columns<Policy, Kernel, Stride, true>;
  return loops;
}

}  // namespace pyacl::cpu::PYACL_TARGET
