// Small squares one apart, inside long rows. Two rows at a time pass from left to right, which memory serves
// better than a walk down strips. The windows that stay open wait in the nearest cache.
#pragma once

#include "cpu/pool/loops/open_windows.h"
#include "cpu/pool/reduction.h"
#include "cpu/simd/wide_sums.h"

namespace pyacl::cpu::PYACL_TARGET {

// What the loop needs of a policy, whose totals are one vector.
template <class Policy>
struct SquareTotals {
  using Item = typename Policy::Item;
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Line = Vec<Total>;
  static constexpr int kItems = kLanes<Total>;
  Policy policy;
  Line count, reciprocal;

  PYACL_INLINE SquareTotals(const pool::LoopArgs& args, const pool::Constants& constants)
      : policy(constants),
        count(splat(args.divisor.count.as<Total>())),
        reciprocal(splat(args.divisor.reciprocal.as<Total>())) {}

  PYACL_INLINE Line read(const Item* items) const { return policy.read(items); }
  PYACL_INLINE Line plus(Line line, const Item* items) const { return Join::join(line, read(items)); }
  PYACL_INLINE void finish(Item* items, Line line) const { policy.finish(items, line, count, reciprocal); }
};

// The same for means of 8- and 16-bit integers, a whole vector of them at a time. An odd count has no ties.
template <class T, int Count>
struct SquareMeans {
  static_assert(Count == 9 || Count == 25);
  using Item = T;
  using Level = std::make_unsigned_t<T>;
  using Line = WideSums<Level>;
  static constexpr int kItems = kLanes<T>;
  static constexpr Level kSign = Level(std::numeric_limits<T>::lowest());

  struct Join {
    static PYACL_INLINE Line join(Line a, Line b) { return a.plus(b); }
  };

  SquareMeans(const pool::LoopArgs&, const pool::Constants&) {}

  PYACL_INLINE Line read(const T* items) const { return Line::of(as<Level>(load(items)) ^ kSign); }
  PYACL_INLINE Line plus(Line line, const T* items) const {
    return line.plus(as<Level>(load(items)) ^ kSign);
  }

  PYACL_INLINE void finish(T* items, Line line) const {
    store(items, line.narrowed([](auto sums) PYACL_INLINED {
      if constexpr (sizeof(T) == 1) {
        constexpr int kBits = Count == 9 ? 0 : 1;  // more of them, for a reciprocal that is close enough
        return multiply_high(sums + Count / 2, splat(uint16_t((65536 << kBits) / Count + 1))) >> kBits;
      } else {
        return as<uint32_t>(round_to_int(convert<float>(as<int32_t>(sums)) * (1.0f / Count)));
      }
    }) ^ kSign);
  }
};

// Taps are the columns of a window's first row. There is an even number of lines.
template <class Squares, int Kernel>
void sliding_squares_loop(const pool::LoopArgs& given, const pool::Constants& constants) {
  using Item = typename Squares::Item;
  using Line = typename Squares::Line;
  using Open = OpenWindows<typename Squares::Join, Kernel, 1, Line>;
  constexpr int64_t kStep = Squares::kItems * sizeof(Item),
                    kMostVectors = tuning::kL1Bytes / 2 / sizeof(Open);
  constexpr int kTogether = kIsNeon && sizeof(Open) <= 64 ? 2 : 1;  // vectors that share a loop's overhead
  const pool::LoopArgs args = given;
  assert(args.tap_count == Kernel && args.lines % 2 == 0 && args.length >= kTogether * Squares::kItems);
  const Squares squares(args, constants);
  const int64_t bytes = args.length * sizeof(Item), pixel = args.taps[1];
  const int64_t slab = round_up(ceil_div(bytes, ceil_div(bytes, kMostVectors * kStep)), kTogether * kStep);
  Open kept[kMostVectors + kTogether];

  for (int64_t first = 0; first < bytes; first += slab) {
    const int64_t end = std::min(first + slab, bytes), last = end - kTogether * kStep;
    std::memset(static_cast<void*>(kept), 0, round_up(end - first, kTogether * kStep) / kStep * sizeof(Open));
    // While the first windows fill, their results go where the first true ones will.
    for (int64_t row = 1 - Kernel; row < args.lines; row += 2) {
      const std::byte* const source = args.source + (row + Kernel - 1) * args.source_step;
      std::byte* const target = args.target + std::max<int64_t>(row, 0) * args.target_step;
      Open* own = kept;
      const auto slide = [&](int64_t x, int64_t source_ahead, int64_t target_ahead) PYACL_INLINED {
        PYACL_UNROLL
        for (int j = 0; j < kTogether; ++j, x += kStep) {
          Open open = *own;
          PYACL_UNROLL
          for (int i = 0; i < 2; ++i) {
            const auto* const items = reinterpret_cast<const Item*>(source + i * args.source_step + x);
            auto* const results = reinterpret_cast<Item*>(target + i * args.target_step + x);
            if (j == 0) prefetch_nearest(items, source_ahead), prefetch_nearest(results, target_ahead);
            Line line = squares.read(items);
            PYACL_UNROLL
            for (int tap = 1; tap < Kernel; ++tap) line = squares.plus(line, moved_by(items, tap * pixel));
            squares.finish(results, open.close(&line));
          }
          *own++ = open;
        }
      };
      // Near its end, a row prefetches the start of the one that takes its place.
      constexpr int64_t kAhead = 2 * tuning::kPrefetchNearest;
      int64_t x = first;
      for (; x < last - kAhead; x += kTogether * kStep) slide(x, kAhead, kAhead);
      const int64_t back = std::min<int64_t>(kAhead - (end - first), 0);
      for (; x < end; x += kTogether * kStep)
        slide(std::min(x, last), back + 2 * args.source_step, back + 2 * args.target_step);
    }
  }
}

template <class T>
void add_sliding_means(pool::Reduction& reduction) {
  for (pool::FusedLoops& loops : reduction.fused) {
    if (loops.stride == 1 && loops.kernel == 3) loops.squares = sliding_squares_loop<SquareMeans<T, 9>, 3>;
    if (loops.stride == 1 && loops.kernel == 5) loops.squares = sliding_squares_loop<SquareMeans<T, 25>, 5>;
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
