// The loops of a Reduction, written once over a policy. A policy has:
//
//   Item, Join                       the type of an element; Maximum or Sum of the type of a total
//   Policy(constants)                puts its constants in vectors
//   read(items)                      a vector's worth of elements, each as a total
//   finish(items, total, count, reciprocal)   stores the results
#pragma once

#include <algorithm>

#include "cpu/geometry/pool/reduction.h"
#include "cpu/vector/pool/fused_sweeps.h"

namespace pyacl::cpu::PYACL_TARGET {

using pool::Constants;
using pool::Divisor;
using pool::Reduction;
using pool::Slide;
using pool::Sweep;

// Reads and writes totals as they are.
template <class JoinType>
struct Totals {
  using Join = JoinType;
  using Item = typename Join::Total;

  explicit Totals(const Constants&) {}
  PYACL_INLINE Vec<Item> read(const Item* items) const { return load(items); }
  PYACL_INLINE void finish(Item* items, Vec<Item> total, Vec<Item>, Vec<Item>) const { store(items, total); }
};

// Four vectors' places, relative to the first: in lanes along a line, and in bytes of source and target.
struct Four {
  int64_t lane[4], source[4], target[4];
};

// Covers a sweep by calls of `body(source, target, lane, four)`, four independent vectors at a time:
// first along each line, then what is left of four lines together.
//
//   line 0   a a a a b b b b  e f        (f overlaps e unless the length is a multiple of the lanes)
//   line 1   c c c c d d d d  e f
template <int Lanes, int SourceSize, int TargetSize, class Body>
PYACL_INLINE void for_each_four(const Sweep& sweep, const Body& body) {
  constexpr int64_t kSource = Lanes * SourceSize, kTarget = Lanes * TargetSize;
  static constexpr Four along{{0, Lanes, 2 * Lanes, 3 * Lanes},
                              {0, kSource, 2 * kSource, 3 * kSource},
                              {0, kTarget, 2 * kTarget, 3 * kTarget}};
  const int64_t length = sweep.length, lines = sweep.lines, last = length - Lanes;
  const int64_t source_step = sweep.source_step, target_step = sweep.target_step;
  const std::byte* const source = sweep.source;
  std::byte* const target = sweep.target;
  const int64_t whole = length & -int64_t{4 * Lanes};
  const bool crosses = lines >= 4;
  const int64_t group = crosses ? 4 : 1, rest_step = crosses ? Lanes : 4 * Lanes;

  Four rest{};
  PYACL_UNROLL
  for (int j = 1; j < 4; ++j) {
    rest.lane[j] = crosses ? 0 : std::clamp<int64_t>(last - whole, 0, j * Lanes);
    rest.source[j] = crosses ? j * source_step : rest.lane[j] * SourceSize;
    rest.target[j] = crosses ? j * target_step : rest.lane[j] * TargetSize;
  }

  for (int64_t first = 0; first < lines; first += group) {
    for (int64_t line = first; whole > 0 && line < std::min(first + group, lines); ++line) {
      const std::byte* from = source + line * source_step;
      std::byte* to = target + line * target_step;
      for (int64_t x = 0; x < whole; x += 4 * Lanes)
        body(from + x * SourceSize, to + x * TargetSize, x, along);
    }
    const int64_t line = std::min(first, lines - group);
    const std::byte* from = source + line * source_step;
    std::byte* to = target + line * target_step;
    for (int64_t next = whole; next < length; next += rest_step) {
      const int64_t x = std::min(next, last);
      body(from + x * SourceSize, to + x * TargetSize, x, rest);
    }
  }
}

// Prefetches each cache line once if the four vectors are adjacent, and all four vectors otherwise.
template <int Bytes>
PYACL_INLINE void prefetch_four(const std::byte* source, int64_t offset, const Four& four) {
  PYACL_UNROLL
  for (int j = 0; j < 4; ++j) {
    if (__builtin_constant_p(four.source[3]) && j * Bytes % 64 != 0) continue;
    prefetch_span<Bytes>(source, offset + four.source[j]);
  }
}

// Reader and Writer are a policy, or Totals of its join. With Width 2, neighbours join at the end.
template <class Reader, class Writer, int Width>
void sweep_taps(const Sweep& sweep, const Constants& constants) {
  using Join = typename Reader::Join;
  using Total = typename Join::Total;
  using In = typename Reader::Item;
  using Out = typename Writer::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>;
  constexpr bool reads_input = !std::is_same_v<Reader, Totals<Join>>;
  constexpr bool writes_output = !std::is_same_v<Writer, Totals<Join>>;
  constexpr bool may_end_single = Width == 2 && !reads_input && writes_output && !Join::kIsIdempotent;

  const Reader reader(constants);
  const Writer writer(constants);
  const V seed = splat(sweep.seed.as<Total>());
  const V count = splat(sweep.divisor.count.as<Total>()),
          reciprocal = splat(sweep.divisor.reciprocal.as<Total>());
  const auto* counts = reinterpret_cast<const Total*>(sweep.counts);
  const auto* reciprocals = reinterpret_cast<const Total*>(sweep.reciprocals);
  const bool ends_single = may_end_single && sweep.last_tap_is_single;
  const int64_t *const taps = sweep.taps, *const end = taps + sweep.tap_count - ends_single;
  const int64_t *const fresh = end - sweep.fresh_taps, ahead = sweep.ahead, carry = sweep.carry;

  const auto body = [&](const std::byte* source, std::byte* target, int64_t x,
                        const Four& four) PYACL_INLINED {
    const auto items = [&](int64_t tap, int i) PYACL_INLINED {
      return reinterpret_cast<const In*>(source + tap + four.source[i / Width]) + i % Width * lanes;
    };
    if (reads_input && (four.lane[3] != 0 || x * Width * sizeof(In) % 64 == 0)) {
      for (const int64_t* tap = fresh; tap != end; ++tap) {
        prefetch_four<Width * lanes * sizeof(In)>(source, *tap + ahead, four);
      }
    }
    V totals[4 * Width];
    PYACL_UNROLL
    for (V& total : totals) total = seed;
    for (const int64_t* tap = taps; tap != end; ++tap) {
      PYACL_UNROLL
      for (int i = 0; i < 4 * Width; ++i) totals[i] = Join::join(totals[i], reader.read(items(*tap, i)));
    }
    if constexpr (may_end_single) {
      if (ends_single) {
        const auto is_even = (iota<SignedOfSize<sizeof(Total)>>() & 1) == 0;
        PYACL_UNROLL
        for (int i = 0; i < 4 * Width; ++i) totals[i] += is_even ? load(items(*end, i)) : V{};
      }
    }
    if (reads_input && !writes_output && carry != 0) {
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j)
        totals[j] = Join::join(totals[j], load_as<V>(target + carry + four.target[j]));
    }
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j) {
      const V total =
          Width == 2 ? Join::join_pairs(totals[Width * j], totals[Width * j + Width - 1]) : totals[j];
      Out* results = reinterpret_cast<Out*>(target + four.target[j]);
      if constexpr (!reads_input && writes_output && !Join::kIsIdempotent) {
        writer.finish(results, total, load(counts + x + four.lane[j]), load(reciprocals + x + four.lane[j]));
      } else {
        writer.finish(results, total, count, reciprocal);
      }
    }
  };
  for_each_four<lanes, Width * sizeof(In), sizeof(Out)>(sweep, body);
}

// The rows that all the outputs share are joined once. For three outputs of a window of four:
//
//   rows       0 1 2 3 4 5
//   output 2       # # > >      # shared
//   output 1     < # # >        < joined on the way up, and stored
//   output 0   < < # #          > joined on the way down, and added
template <class Policy>
void sweep_sliding(const Sweep& sweep, const Slide& given, const Constants& constants) {
  using Join = typename Policy::Join;
  using V = Vec<typename Join::Total>;
  using In = typename Policy::Item;
  const Policy policy(constants);
  const Slide slide = given;
  const int64_t ahead = sweep.ahead;
  const V neutral = splat(Join::kNeutral);

  const auto body = [&](const std::byte* source, std::byte* target, int64_t, const Four& four) PYACL_INLINED {
    V totals[4] = {neutral, neutral, neutral, neutral};
    const auto add_row = [&](int64_t row, bool is_fresh) PYACL_INLINED {
      if (row < slide.present.begin || row >= slide.present.end) return;
      const std::byte* from = source + (row - slide.present.begin) * slide.source_step;
      if (is_fresh) prefetch_four<kLanesOf<V> * sizeof(In)>(from, ahead, four);
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j)
        totals[j] = Join::join(totals[j], policy.read(reinterpret_cast<const In*>(from + four.source[j])));
    };
    for (int64_t row = std::min(slide.kernel, std::max(slide.present.end, slide.outputs)) - 1; row >= 0;
         --row) {
      add_row(row, row == slide.kernel - 1);
      if (row >= slide.outputs) continue;
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) store(target + row * slide.target_step + four.target[j], totals[j]);
    }
    PYACL_UNROLL
    for (V& total : totals) total = neutral;
    for (int64_t output = 1; output < slide.outputs; ++output) {
      add_row(slide.kernel - 1 + output, true);
      std::byte* to = target + output * slide.target_step;
      V results[4];  // all are loaded before any is stored, as they may overlap
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) results[j] = Join::join(totals[j], load_as<V>(to + four.target[j]));
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) store(to + four.target[j], results[j]);
    }
  };
  for_each_four<kLanesOf<V>, sizeof(In), sizeof(typename Join::Total)>(sweep, body);
}

template <class Policy>
void sweep_run(const Sweep& given, const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using In = typename Policy::Item;
  using V = Vec<Total>;
  using Index = SignedOfSize<sizeof(Total)>;
  constexpr int lanes = kLanes<Total>;
  const Policy policy(constants);
  const Sweep sweep = given;
  const V neutral = splat(Join::kNeutral);
  // The last vector ends where the run does, and its lanes that others have covered are left out.
  const int64_t last = sweep.length - lanes;
  const auto is_new = iota<Index>() >= Index(-sweep.length & (lanes - 1));
  const auto read_last = [&](const In* items) PYACL_INLINED {
    return Join::kIsIdempotent ? policy.read(items + last)
                               : mask_select(V(is_new), policy.read(items + last), neutral);
  };

  // Short runs share their loop, four at a time.
  if (sweep.length <= 16 * lanes && sweep.carry == 0) {
    for (int64_t first = 0; first < sweep.lines; first += 4) {
      const In* runs[4];
      V totals[4];
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) {
        runs[j] = reinterpret_cast<const In*>(sweep.source +
                                              std::min(first + j, sweep.lines - 1) * sweep.source_step);
        totals[j] = read_last(runs[j]);
      }
      for (int64_t x = 0; x < last; x += lanes) {
        prefetch_span<4 * lanes * sizeof(In)>(runs[0], sweep.ahead + 4 * x * int64_t{sizeof(In)});
        PYACL_UNROLL
        for (int j = 0; j < 4; ++j) totals[j] = Join::join(totals[j], policy.read(runs[j] + x));
      }
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) store(sweep.target + (first + j) * sizeof(V), totals[j]);
    }
    return;
  }

  for (int64_t line = 0; line < sweep.lines; ++line) {
    const In* items = reinterpret_cast<const In*>(sweep.source + line * sweep.source_step);
    V totals[4] = {read_last(items), neutral, neutral, neutral};
    int64_t x = 0;
    for (; x + 3 * lanes < last; x += 4 * lanes) {
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) {
        if (j * lanes * sizeof(In) % 64 == 0) prefetch(items + x + j * lanes, sweep.ahead);
        totals[j] = Join::join(totals[j], policy.read(items + x + j * lanes));
      }
    }
    prefetch(items + x, sweep.ahead);
    PYACL_UNROLL
    for (int j = 1; j < 4; ++j, x += lanes) {
      if (x >= last) break;
      totals[j] = Join::join(totals[j], policy.read(items + x));
    }
    V total = Join::join(Join::join(totals[0], totals[1]), Join::join(totals[2], totals[3]));
    std::byte* target = sweep.target + line * sizeof(V);
    if (sweep.carry != 0) total = Join::join(total, load_as<V>(target + sweep.carry));
    store(target, total);
  }
}

inline void decimate(const std::byte* source, std::byte* target, pool::Lines runs, pool::Lines rows,
                     const uint8_t* picks) {
  const auto indices = load_as<Bytes16>(picks);
  if (runs.count < 8)
    std::swap(runs, rows);  // either way, a run is stored before the one that it spills into
  for (int64_t row = 0; row < rows.count; ++row) {
    const std::byte* from = source + row * rows.source_step;
    std::byte* to = target + row * rows.target_step;
#pragma GCC unroll 4
    for (int64_t i = 0; i < runs.count; ++i) {
      store(to + i * runs.target_step, lookup(load_as<Bytes16>(from + i * runs.source_step), indices));
    }
  }
}

// Only policies that are common enough to be worth their build time get the optional loops.
enum class Loops { few, most, all };

template <class Policy, Loops loops>
Reduction make_reduction(const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  Reduction reduction{};
  reduction.lanes = kLanes<Total>;
  reduction.element_size = sizeof(typename Policy::Item);
  reduction.total_size = sizeof(Total);
  reduction.constants = constants;
  reduction.neutral = Element::of(Join::kNeutral);
  reduction.is_idempotent = Join::kIsIdempotent;
  reduction.repeat = Join::repeat;
  if constexpr (!Join::kIsIdempotent) reduction.divisor = Policy::divisor;
  reduction.gather = sweep_taps<Policy, Totals<Join>, 1>;
  reduction.fold = sweep_taps<Totals<Join>, Totals<Join>, 1>;
  reduction.fold_pairs = sweep_taps<Totals<Join>, Totals<Join>, 2>;
  reduction.finish = sweep_taps<Totals<Join>, Policy, 1>;
  reduction.gather_run = sweep_run<Policy>;
  reduction.decimate = decimate;
  if constexpr (loops == Loops::all) {
    reduction.fused = {fused_loops<Policy, 2, 2>(), fused_loops<Policy, 3, 2>(), fused_loops<Policy, 3, 1>(),
                       fused_loops<Policy, 5, 1>()};
  }
  if constexpr (loops != Loops::few) {
    reduction.direct = sweep_taps<Policy, Policy, 1>;
    reduction.direct_pairs = sweep_taps<Policy, Policy, 2>;
    reduction.finish_pairs = sweep_taps<Totals<Join>, Policy, 2>;
    reduction.slide = sweep_sliding<Policy>;
  }
  return reduction;
}

}  // namespace pyacl::cpu::PYACL_TARGET
