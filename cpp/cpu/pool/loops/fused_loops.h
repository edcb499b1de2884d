// Loops for the small square windows of most networks, which keep every total in registers.
// tap_loops.h says what a policy is.
#pragma once

#include "cpu/pool/loops/sliding_squares.h"

namespace pyacl::cpu::PYACL_TARGET {

// Channels last: each column is read once. Lines are pixels, and taps are the rows
// of a window's first column. A few vectors of channels walk along a run of pixels with their open windows in
// registers, and then the next few do.
template <class Policy, int Kernel, int Stride, bool HasExtraRows>
class ColumnWalk {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  using Open = OpenWindows<Join, Kernel, Stride>;
  static constexpr int kLanesOfV = kLanes<Total>, kKept = Kernel - Stride, kSlabVectors = 4096 / kVectorBytes;
  static constexpr int64_t kStep = kLanesOfV * sizeof(Item);
  // x86 reads quickest in the order of memory. NEON has too few load units to spare for the open windows.
  static constexpr int kMany = kIsNeon ? 4 : 2, kRun = kIsNeon ? 8 : 1;

 public:
  PYACL_INLINE ColumnWalk(const pool::LoopArgs& args, const pool::Constants& constants)
      : policy_(constants),
        count_(splat(args.divisor.count.as<Total>())),
        reciprocal_(splat(args.divisor.reciprocal.as<Total>())),
        pixel_(args.target_step),
        extra_rows_(args.taps),
        extra_end_(args.taps + args.tap_count - Kernel) {
    std::copy_n(extra_end_, Kernel, rows_);
  }

  // For at most kSlabVectors of each pixel.
  PYACL_INLINE void run(const std::byte* source, std::byte* target, int64_t bytes, int64_t pixels) const {
    Open open[kSlabVectors];
    for_each_chunk(bytes, open,
                   [&](auto count, int64_t x, Open* own) PYACL_INLINED { prime<count>(source + x, own); });
    source += kKept * pixel_;
    do {
      const int64_t run = kRun > 1 && pixels < 2 * kRun ? pixels : kRun;
      const std::byte* ahead =
          moved_by(source, kRun > 1 ? std::max<int64_t>(run * Stride * pixel_, tuning::kPrefetchFar)
                                    : tuning::kPrefetchFar);
      for_each_chunk(bytes, open, [&](auto count, int64_t x, Open* own) PYACL_INLINED {
        walk<count>(source + x, target + x, run, own, ahead);
      });
      source = moved_by(source, run * Stride * pixel_);
      target = moved_by(target, run * pixel_);
      pixels -= run;
    } while (pixels > 0);
  }

  static constexpr int64_t kSlabBytes = kSlabVectors * kStep;

 private:
  template <class Body>
  static PYACL_INLINE void for_each_chunk(int64_t bytes, Open* open, const Body& body) {
    int64_t x = 0;
    for (; x <= bytes - kMany * kStep; x += kMany * kStep, open += kMany)
      body(std::integral_constant<int, kMany>{}, x, open);
    for (; x < bytes; x += kStep, ++open)
      body(std::integral_constant<int, 1>{}, std::min(x, bytes - kStep), open);
  }

  // The column's vectors go `step` apart.
  template <int Count>
  PYACL_INLINE void read_column(const std::byte* source, V* column, int step) const {
    const auto join_row = [&](int64_t row, bool is_first) PYACL_INLINED {
      const auto* items =
          reinterpret_cast<const Item*>(kRun > 1 && Count > 1 ? in_register(source + row) : source + row);
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        const V tap = policy_.read(items + j * kLanesOfV);
        column[j * step] = is_first ? tap : Join::join(column[j * step], tap);
      }
    };
    PYACL_UNROLL
    for (int row = 0; row < Kernel; ++row) join_row(rows_[row], row == 0);
    if constexpr (HasExtraRows) {
      for (const int64_t* row = extra_rows_; row != extra_end_; ++row) join_row(*row, false);
    }
  }

  template <int Count>
  PYACL_INLINE void prime(const std::byte* source, Open* open) const {
    for (int i = 0; i < kKept; ++i) {
      V column[Count];
      read_column<Count>(source + i * pixel_, column, 1);
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) open[j].prime(i, column[j]);
    }
  }

  // Prefetches keep to the order of memory, whatever order the loads take.
  template <int Count>
  PYACL_INLINE void walk(const std::byte* source, std::byte* target, int64_t pixels, Open* kept,
                         const std::byte*& ahead) const {
    Open open[Count];
    PYACL_UNROLL
    for (int i = 0; i < Count * kKept; ++i)
      open[i / kKept].totals[i % kKept] = kept[i / kKept].totals[i % kKept];
    const auto step = [&]() PYACL_INLINED {
      PYACL_UNROLL
      for (int row = kKept; row < Kernel; ++row) prefetch_span<Stride * Count * kStep>(ahead, rows_[row]);
      ahead = moved_by(ahead, Stride * Count * kStep);
      V columns[Count * Stride];
      PYACL_UNROLL
      for (int i = 0; i < Stride; ++i, source = moved_by(source, pixel_))
        read_column<Count>(source, columns + i, Stride);
      PYACL_UNROLL
      for (int j = 0; j < Count; ++j) {
        policy_.finish(reinterpret_cast<Item*>(target) + j * kLanesOfV, open[j].close(columns + j * Stride),
                       count_, reciprocal_);
      }
      target = moved_by(target, pixel_);
    };
    // In pairs, a column can stay in the register that it was made in.
    if constexpr (kRun > 1 && Stride == 1 && Count > 1 && !HasExtraRows) {
      for (; pixels > 2; pixels -= 2) step(), step();
    }
    do step();
    while (kRun > 1 && --pixels > 0);
    PYACL_UNROLL
    for (int i = 0; i < Count * kKept; ++i)
      kept[i / kKept].totals[i % kKept] = open[i / kKept].totals[i % kKept];
  }

  const Policy policy_;
  const V count_, reciprocal_;
  const int64_t pixel_, *const extra_rows_, *const extra_end_;
  int64_t rows_[Kernel];
};

template <class Policy, int Kernel, int Stride, bool HasExtraRows = false>
void columns_loop(const pool::LoopArgs& args, const pool::Constants& constants) {
  if constexpr (!HasExtraRows && Kernel == 3) {
    if (args.tap_count > Kernel) return columns_loop<Policy, Kernel, Stride, true>(args, constants);
  }
  assert(args.tap_count >= Kernel && args.length >= kLanes<typename Policy::Join::Total>);
  using Walk = ColumnWalk<Policy, Kernel, Stride, HasExtraRows>;
  const Walk walk(args, constants);
  // A last slab that is shorter than a vector starts before its place.
  const int64_t bytes = args.length * sizeof(typename Policy::Item);
  for (int64_t x = 0; x < bytes; x += Walk::kSlabBytes)
    walk.run(args.source + x, args.target + x, std::min(bytes - x, Walk::kSlabBytes), args.lines);
}

template <class Policy, class = void>
constexpr bool kTakesDivisors = false;
template <class Policy>
constexpr bool kTakesDivisors<Policy, decltype(void(&Policy::divisor))> = true;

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
void strips_loop(const pool::Strips& given, const pool::Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = decltype(std::declval<Policy>().read(nullptr));
  constexpr int lanes = kLanes<Total>, taps = (Kernel + Stride - 1) / Stride, kept = Kernel - Stride;
  const Policy policy(constants);
  const pool::Strips strips = given;
  assert(strips.length >= lanes && strips.rows.count > 0);
  V neutral{};
  if constexpr (Join::kIsIdempotent) neutral = splat(Join::kNeutral);
  const int64_t whole_rows = std::min(strips.rows.count, (strips.present.end - kept) / Stride);

  for (int64_t plane = 0; plane < strips.planes.count; ++plane) {
    const std::byte* source = moved_by(strips.source, plane * strips.planes.source_step);
    std::byte* target = strips.target + plane * strips.planes.target_step;
    const auto* gate = reinterpret_cast<const Total*>(strips.gates);
    const std::byte *source_ahead = moved_by(source, strips.source_ahead),
                    *target_ahead = moved_by(target, strips.target_ahead);
    for (int64_t next = strips.columns.begin; next < strips.columns.end; next += lanes) {
      const int64_t x = std::min(next, strips.length - lanes);
      Vec<Total> gates[Stride][taps];
      PYACL_UNROLL
      for (int i = 0; i < taps * Stride; ++i, gate += lanes)
        gates[i % Stride][i / Stride] = Join::gate(load(gate));

      const std::byte* line = moved_by(source, x * Stride * int64_t{sizeof(Item)});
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

      OpenWindows<Join, Kernel, Stride, V> open[Stride];
      V lines[Stride * Stride];
      PYACL_UNROLL
      for (int i = 0; i < kept; ++i) {
        read_if_present(lines);
        PYACL_UNROLL
        for (int half = 0; half < Stride; ++half) open[half].prime(i, lines[half * Stride]);
      }
      std::byte* results = target + x * int64_t{sizeof(Item)};
      int64_t row = 0;
      const auto fetch = [&](int64_t rows = 1) PYACL_INLINED {
        prefetch_span<Stride * Stride * lanes * sizeof(Item)>(source_ahead, 0);
        prefetch(target_ahead);
        source_ahead = moved_by(source_ahead, rows * Stride * Stride * lanes * sizeof(Item));
        target_ahead = moved_by(target_ahead, rows * lanes * sizeof(Item));
      };
      const auto write_row = [&]() PYACL_INLINED {
        V total = open[0].close(lines);
        if constexpr (Stride == 2) total = Join::join_pairs(total, open[1].close(lines + Stride));
        Vec<Total> count{}, reciprocal{};
        if constexpr (kTakesDivisors<Policy>) {
          const Total* counts = reinterpret_cast<const Total*>(strips.divisors[row]) + x;
          count = load(counts);
          reciprocal = load(counts + strips.length);
        }
        policy.finish(reinterpret_cast<Item*>(results), total, count, reciprocal);
        results = moved_by(results, strips.rows.target_step);
      };
      const auto write_whole_rows = [&](bool is_inside) PYACL_INLINED {
        // Four of NEON's vectors are one cache line to prefetch, and the open windows take no moves.
        if constexpr (kIsNeon && Stride == 1 && sizeof(Item) == sizeof(Total)) {
          const auto step = [&]() PYACL_INLINED { read_row(lines, is_inside), write_row(), ++row; };
          while (is_inside && row + 4 <= whole_rows) fetch(4), step(), step(), step(), step();
        }
        for (; row < whole_rows; ++row) {
          fetch();
          PYACL_UNROLL
          for (int i = 0; i < Stride; ++i) read_row(lines + i, is_inside);
          write_row();
        }
      };
      const bool is_inside = x >= strips.inside.begin && x + lanes <= strips.inside.end;
      is_inside ? write_whole_rows(true) : write_whole_rows(false);
      for (row_index += Stride * row; row < strips.rows.count; ++row) {
        fetch();
        PYACL_UNROLL
        for (int i = 0; i < Stride; ++i) read_if_present(lines + i);
        write_row();
      }
    }
  }
}

template <class Policy, int Kernel, int Stride>
constexpr pool::FusedLoops fused_loops() {
  using Join = typename Policy::Join;
  pool::FusedLoops loops{Kernel, Stride};
  // Means of integers have their own.
  if constexpr (Kernel > 2 && Stride == 1 &&
                (Join::kIsIdempotent || std::is_floating_point_v<typename Join::Total>))
    loops.squares = sliding_squares_loop<SquareTotals<Policy>, Kernel>;
  if constexpr (Kernel > 2 || Stride > 1) loops.strips = strips_loop<Policy, Kernel, Stride>;
  if constexpr (Kernel > Stride) loops.columns = columns_loop<Policy, Kernel, Stride>;
  return loops;
}

}  // namespace pyacl::cpu::PYACL_TARGET
