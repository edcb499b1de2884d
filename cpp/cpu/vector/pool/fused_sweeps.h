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

// Channels last: pixel by pixel, so that memory is read and written in order. The columns that a window
// shares with the next wait in a ring. Lines are pixels, and taps, at least Kernel of them, are the
// rows of a window's first column.
//
//   columns   0 1 2 3 4 5 6      kernel 3, stride 2
//   outputs   '-0-'   '-2-'
//                 '-1-'
template <class Policy, int Kernel, int Stride>
void sweep_columns(const pool::Sweep& given, const pool::Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>, kept = Kernel - Stride, ring_vectors = 4096 / kVectorBytes;
  static_assert(Stride == 1 || kept == 1, "one column a pixel enters the ring");
  constexpr int64_t step = lanes * sizeof(Item);
  const Policy policy(constants);
  const pool::Sweep sweep = given;
  const V count = splat(sweep.divisor.count.as<Total>()),
          reciprocal = splat(sweep.divisor.reciprocal.as<Total>());
  const int64_t pixel = sweep.target_step, bytes = sweep.length * sizeof(Item),
                extra_rows = sweep.tap_count - Kernel;
  int64_t rows[Kernel];
  std::copy_n(sweep.taps + extra_rows, Kernel, rows);

  // Columns 0 to count - 1 from `source`; `count` is a constant.
  const auto read_columns = [&](const std::byte* source, V* columns, int count) PYACL_INLINED {
    const auto read = [&](int64_t row, int i) PYACL_INLINED {
      return policy.read(reinterpret_cast<const Item*>(source + i * pixel + row));
    };
    PYACL_UNROLL
    for (int i = 0; i < count; ++i) {
      V taps[Kernel];
      PYACL_UNROLL
      for (int row = 0; row < Kernel; ++row) taps[row] = read(rows[row], i);
      columns[i] = join_all<Join, Kernel>(taps);
    }
    for (int64_t row = 0; __builtin_expect(row < extra_rows, 0); ++row) {
      PYACL_UNROLL
      for (int i = 0; i < count; ++i) columns[i] = Join::join(columns[i], read(sweep.taps[row], i));
    }
  };

  V memory[kept][ring_vectors + 2];  // the spare ones keep the columns out of each other's cache sets
  for (int64_t begin = 0; begin < bytes; begin += ring_vectors * step) {
    const int64_t end = std::min(begin + ring_vectors * step, bytes), last = bytes - step;
    V* ring[kept];
    for (int i = 0; i < kept; ++i) {
      ring[i] = memory[i];
      for (int64_t next = begin; next < end; next += step) {
        read_columns(sweep.source + i * pixel + std::min(next, last), memory[i] + (next - begin) / step, 1);
      }
    }
    for (int64_t line = 0; line < sweep.lines; ++line) {
      const std::byte* source = sweep.source + line * sweep.source_step + kept * pixel;
      std::byte* target = sweep.target + line * pixel;
      for (int64_t next = begin, slot = 0; next < end; next += step, ++slot) {
        const int64_t x = std::min(next, last);
        PYACL_UNROLL
        for (int row = kept; row < Kernel; ++row)
          prefetch_span<Stride * step>(source, rows[row] + Stride * x + 2048);
        V columns[Kernel];
        read_columns(source + x, columns + kept, Stride);
        PYACL_UNROLL
        for (int i = 0; i < kept; ++i) columns[i] = ring[i][slot];
        ring[0][slot] = columns[Kernel - 1];
        policy.finish(reinterpret_cast<Item*>(target + x), join_all<Join, Kernel>(columns), count,
                      reciprocal);
      }
      V* const newest = ring[0];
      PYACL_UNROLL
      for (int i = 0; i < kept; ++i) ring[i] = i + 1 < kept ? ring[i + 1] : newest;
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
  pool::FusedLoops loops{Kernel, Stride, nullptr, sweep_strips<Policy, Kernel, Stride>};
  if constexpr (Kernel > Stride) loops.columns = sweep_columns<Policy, Kernel, Stride>;
  return loops;
}

}  // namespace pyacl::cpu::PYACL_TARGET
