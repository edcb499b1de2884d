// The loops of a Reduction, written once over a policy. A policy has:
//
//   Item, Join                       the type of an element; Maximum or Sum of the type of a total
//   Policy(constants)                puts its constants in vectors
//   read(items)                      a vector's worth of elements, each as a total
//   finish(items, total, count, reciprocal)   stores the results
#pragma once

#include <algorithm>

#include "cpu/pool/loops/cover.h"
#include "cpu/pool/loops/joins.h"

namespace pyacl::cpu::PYACL_TARGET {

using pool::Constants;
using pool::Divisor;
using pool::LoopArgs;
using pool::Reduction;

// Reads and writes totals as they are.
template <class JoinType>
struct Totals {
  using Join = JoinType;
  using Item = typename Join::Total;

  explicit Totals(const Constants&) {}
  PYACL_INLINE Vec<Item> read(const Item* items) const { return load(items); }
  PYACL_INLINE void finish(Item* items, Vec<Item> total, Vec<Item>, Vec<Item>) const { store(items, total); }
};

// A policy may have a quicker way to join up to kMostJoinedTaps taps to kTogether adjacent vectors of totals:
// `join_taps(source, first, end, totals)`, which returns whether it did.
constexpr int kMostJoinedTaps = 128;
template <class Policy, class = void>
constexpr bool kJoinsTaps = false;
template <class Policy>
constexpr bool kJoinsTaps<Policy, decltype(void(&Policy::join_taps))> = true;

// Exact sums of bytes take a whole vector of them.
template <class Policy>
constexpr int kTogether = kJoinsTaps<Policy> && sizeof(typename Policy::Item) == 1 &&
                                  std::is_same_v<typename Policy::Join::Total, uint64_t>
                              ? 8
                              : 4;

// A policy may join neighbours as it reads: `read_pairs(items)` and `join_pairs(total, items)` take two
// vectors' worth of elements.
template <class Policy, class = void>
constexpr bool kJoinsPairs = false;
template <class Policy>
constexpr bool kJoinsPairs<Policy, decltype(void(&Policy::join_pairs))> = true;

// `total` with the elements at `items`, or if it `starts`, those alone.
template <bool AsPairs, class Policy, class V>
PYACL_INLINE V joined(const Policy& policy, V total, const typename Policy::Item* items, bool starts) {
  if constexpr (AsPairs) {
    return starts ? policy.read_pairs(items) : policy.join_pairs(total, items);
  } else {
    return starts ? policy.read(items) : Policy::Join::join(total, policy.read(items));
  }
}

// A count is an integer beside 32-bit integer totals, and otherwise a float, as a reciprocal always is.
// Those of 16-bit totals are too coarse to multiply.
template <class V>
PYACL_INLINE void multiply_divisors(V& count, V& reciprocal, V count_factor, V reciprocal_factor) {
  if constexpr (sizeof(Lane<V>) > 2) {
    using Real = std::conditional_t<sizeof(Lane<V>) == 4, float, double>;
    using Count = std::conditional_t<std::is_same_v<Lane<V>, uint32_t>, uint32_t, Real>;
    count = V(as<Count>(count) * as<Count>(count_factor));
    reciprocal = V(as<Real>(reciprocal) * as<Real>(reciprocal_factor));
  }
}

// Reader and Writer are a policy, or Totals of its join. With Width 2, neighbours join at the end.
template <class Reader, class Writer, int Width>
void taps_loop(const LoopArgs& args, const Constants& constants) {
  using Join = typename Reader::Join;
  using Total = typename Join::Total;
  using In = typename Reader::Item;
  using Out = typename Writer::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>;
  constexpr bool reads_input = !std::is_same_v<Reader, Totals<Join>>;
  constexpr bool writes_output = !std::is_same_v<Writer, Totals<Join>>;
  constexpr bool may_end_single = Width == 2 && !reads_input && !Join::kIsIdempotent;
  constexpr bool joins_early = Width == 2 && kJoinsPairs<Reader>;
  constexpr int width = joins_early ? 1 : Width;  // totals for a vector of results

  const Reader reader(constants);
  const Writer writer(constants);
  const V seed = splat(args.seed.as<Total>());
  const V count = splat(args.divisor.count.as<Total>()),
          reciprocal = splat(args.divisor.reciprocal.as<Total>());
  const auto* counts = reinterpret_cast<const Total*>(args.counts);
  const auto* reciprocals = reinterpret_cast<const Total*>(args.reciprocals);
  const bool ends_single = may_end_single && args.last_tap_is_single;
  const int64_t tap_count = args.tap_count - ends_single, *const single_tap = args.taps + tap_count;
  const TapList<reads_input> taps(args, tap_count);
  const bool is_plain = tap_count > 0 && !ends_single && args.seed.bits == Element::of(Join::kNeutral).bits;

  const auto body = [&](const std::byte* source, std::byte* target, int64_t x,
                        const auto& places) PYACL_INLINED {
    constexpr int n = std::decay_t<decltype(places)>::kCount;
    const auto items = [&](const std::byte* tap, int i) PYACL_INLINED {
      return reinterpret_cast<const In*>(places.source(tap, i / width)) + i % width * lanes;
    };
    V totals[n * width];
    PYACL_UNROLL
    for (V& total : totals) total = splat(Join::kNeutral);
    const auto join = [&](const std::byte* tap, bool starts) PYACL_INLINED {
      PYACL_UNROLL
      for (int i = 0; i < n * width; ++i)
        totals[i] = joined<joins_early>(reader, totals[i], items(tap, i), starts);
    };
    if (__builtin_expect(tap_count > 0, true)) taps.visit(source, places, join);
    if (__builtin_expect(!is_plain, false)) {
      PYACL_UNROLL
      for (V& total : totals) total = Join::join(total, joins_early ? Join::join(seed, seed) : seed);
      if constexpr (may_end_single) {
        const auto is_even = (iota<SignedOfSize<sizeof(Total)>>() & 1) == 0;
        PYACL_UNROLL
        for (int i = 0; i < n * width; ++i)
          if (ends_single) totals[i] += is_even ? load(items(source + *single_tap, i)) : V{};
      }
    }
    target = in_register(target);
    PYACL_UNROLL
    for (int j = 0; j < n; ++j) {
      const V total =
          width == 2 ? Join::join_pairs(totals[width * j], totals[width * j + width - 1]) : totals[j];
      Out* results = reinterpret_cast<Out*>(target + places.target(j));
      if (!reads_input && writes_output && !Join::kIsIdempotent && counts) {
        V own_count = load(counts + x + places.lane(j)),
          own_reciprocal = load(reciprocals + x + places.lane(j));
        multiply_divisors(own_count, own_reciprocal, count, reciprocal);
        writer.finish(results, total, own_count, own_reciprocal);
      } else {
        writer.finish(results, total, count, reciprocal);
      }
    }
  };
  // Global pooling is all loads, of taps that may push each other out of the cache: long runs lose least.
  constexpr bool only_loads =
      reads_input && Width == 1 && !writes_output && std::is_same_v<In, float> && sizeof(Total) == 4;
  cover<only_loads ? 16 : width == 1 ? kMostAtOnce : 4, lanes, Width * sizeof(In), sizeof(Out)>(args, body);
}

// Reduction::reduce_input by the policy's join_taps, wherever that pays.
template <class Policy>
void joining_loop(const LoopArgs& given, const Constants& constants) {
  using Total = typename Policy::Join::Total;
  constexpr int n = kTogether<Policy>, lanes = n * kLanes<Total>, size = sizeof(typename Policy::Item);
  const Policy policy(constants);
  const LoopArgs args = given;
  const int64_t *const end = args.taps + args.tap_count, *const fresh = end - args.fresh_taps;
  const auto reduce_lines = [&]() PYACL_INLINED {
    for (int64_t line = 0; line < args.lines; ++line) {
      for (int64_t next = 0; next < args.length; next += lanes) {
        const int64_t x = std::min(next, args.length - lanes);
        const std::byte* const source = args.source + line * args.source_step + x * size;
        for (const int64_t* tap = fresh; tap != end; ++tap)
          prefetch_span<lanes * size>(source + *tap, args.ahead);
        Vec<Total> totals[n];
        PYACL_UNROLL
        for (Vec<Total>& total : totals) total = splat(args.seed.as<Total>());
        if (!policy.join_taps(source, args.taps, end, totals)) return false;
        PYACL_UNROLL
        for (int j = 0; j < n; ++j)
          store(args.target + line * args.target_step + x * sizeof(Total) + j * kVectorBytes, totals[j]);
      }
    }
    return true;
  };
  if (args.length < lanes || args.tap_count < 2 || args.tap_count > kMostJoinedTaps || !reduce_lines())
    taps_loop<Policy, Totals<typename Policy::Join>, 1>(given, constants);
}

// taps_loop from input to output, but windows of 2x2 keep their taps in registers.
template <class Reader, class Writer, int Width>
void direct_loop(const LoopArgs& given, const Constants& constants) {
  using Join = typename Reader::Join;
  using Total = typename Join::Total;
  using Item = typename Reader::Item;
  constexpr bool joins_early = Width == 2 && kJoinsPairs<Reader>;
  constexpr int kTaps = 4 / Width, width = joins_early ? 1 : Width;
  constexpr int64_t kStep = kLanes<Total> * sizeof(Item), kMany = std::clamp<int64_t>(64 / kStep, 2, 4);
  if (given.tap_count != kTaps || given.seed.bits != Element::of(Join::kNeutral).bits)
    return taps_loop<Reader, Writer, Width>(given, constants);

  const LoopArgs args = given;
  assert(args.length >= kLanes<Total>);
  const Reader reader(constants);
  const Writer writer(constants);
  const Vec<Total> count = splat(args.divisor.count.as<Total>()),
                   reciprocal = splat(args.divisor.reciprocal.as<Total>());
  const int64_t bytes = args.length * sizeof(Item), ahead = args.fresh_taps > 0 ? args.ahead : 0;
  const std::byte* taps[kTaps];
  PYACL_UNROLL
  for (int i = 0; i < kTaps; ++i) taps[i] = args.source + args.taps[i];
  std::byte* target = args.target;

  const auto write = [&](auto vectors, int64_t x) PYACL_INLINED {
    constexpr int n = decltype(vectors)::value;
    Vec<Total> totals[n * width]{};
    PYACL_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto* items = reinterpret_cast<const Item*>(in_register(taps[tap] + Width * x));
      prefetch_span<n * Width * kStep, prefetch_nearest>(items, ahead);
      PYACL_UNROLL
      for (int i = 0; i < n * width; ++i)
        totals[i] =
            joined<joins_early>(reader, totals[i], items + i * Width / width * kLanes<Total>, tap == 0);
    }
    PYACL_UNROLL
    for (int j = 0; j < n; ++j) {
      writer.finish(
          reinterpret_cast<Item*>(target + x + j * kStep),
          width == 2 ? Join::join_pairs(totals[width * j], totals[width * j + width - 1]) : totals[j], count,
          reciprocal);
    }
  };
  for (int64_t left = args.lines; left > 0; --left, target = moved_by(target, args.target_step)) {
    int64_t x = 0;
    for (; x <= bytes - kMany * kStep; x += kMany * kStep) write(std::integral_constant<int, kMany>{}, x);
    for (; x < bytes; x += kStep) write(std::integral_constant<int, 1>{}, std::min(x, bytes - kStep));
    PYACL_UNROLL
    for (const std::byte*& tap : taps) tap = moved_by(tap, args.source_step);
  }
}

template <class Policy>
void run_loop(const LoopArgs& given, const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using In = typename Policy::Item;
  using V = Vec<Total>;
  using Index = SignedOfSize<sizeof(Total)>;
  constexpr int lanes = kLanes<Total>;
  const Policy policy(constants);
  const LoopArgs args = given;
  const V neutral = splat(Join::kNeutral);
  assert(args.length >= lanes);
  // The last vector ends where the run does, and its lanes that others have covered are left out.
  const int64_t last = args.length - lanes;
  const auto is_new = iota<Index>() >= Index(-args.length & (lanes - 1));
  const auto read_last = [&](const In* items) PYACL_INLINED {
    return Join::kIsIdempotent ? policy.read(items + last)
                               : mask_select(V(is_new), policy.read(items + last), neutral);
  };

  // Short runs share their loop, four at a time.
  if (args.length <= 16 * lanes && args.carry == 0) {
    for (int64_t first = 0; first < args.lines; first += 4) {
      const In* runs[4];
      V totals[4];
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) {
        runs[j] =
            reinterpret_cast<const In*>(args.source + std::min(first + j, args.lines - 1) * args.source_step);
        totals[j] = read_last(runs[j]);
      }
      for (int64_t x = 0; x < last; x += lanes) {
        prefetch_span<4 * lanes * sizeof(In), prefetch_nearest>(runs[0],
                                                                args.ahead + 4 * x * int64_t{sizeof(In)});
        PYACL_UNROLL
        for (int j = 0; j < 4; ++j) totals[j] = Join::join(totals[j], policy.read(runs[j] + x));
      }
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) store(args.target + (first + j) * sizeof(V), totals[j]);
    }
    return;
  }

  for (int64_t line = 0; line < args.lines; ++line) {
    const In* items = reinterpret_cast<const In*>(args.source + line * args.source_step);
    V totals[4] = {read_last(items), neutral, neutral, neutral};
    int64_t x = 0;
    if constexpr (kJoinsTaps<Policy>) {
      constexpr int n = kTogether<Policy>;
      static constexpr auto kTaps = [] {
        std::array<int64_t, 16> taps{};
        for (size_t i = 0; i < taps.size(); ++i) taps[i] = i * n * lanes * sizeof(In);
        return taps;
      }();
      V joined[n] = {};
      for (int64_t count; (count = std::min<int64_t>((last - x) / (n * lanes), kTaps.size())) >= 2;
           x += count * n * lanes) {
        prefetch_span<kTaps.size() * n * lanes * sizeof(In), prefetch_nearest>(items + x, args.ahead);
        if (!policy.join_taps(reinterpret_cast<const std::byte*>(items + x), kTaps.data(),
                              kTaps.data() + count, joined))
          break;
      }
      PYACL_UNROLL
      for (int j = 0; j < n; ++j) totals[j % 4] += joined[j];
    }
    for (; x + 3 * lanes < last; x += 4 * lanes) {
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) {
        if (j * lanes * sizeof(In) % 64 == 0) prefetch_nearest(items + x + j * lanes, args.ahead);
        totals[j] = Join::join(totals[j], policy.read(items + x + j * lanes));
      }
    }
    prefetch_nearest(items + x, args.ahead);
    PYACL_UNROLL
    for (int j = 1; j < 4; ++j, x += lanes) {
      if (x >= last) break;
      totals[j] = Join::join(totals[j], policy.read(items + x));
    }
    V total = Join::join(Join::join(totals[0], totals[1]), Join::join(totals[2], totals[3]));
    std::byte* target = args.target + line * sizeof(V);
    if (args.carry != 0) total = Join::join(total, load_as<V>(target + args.carry));
    store(target, total);
  }
}

inline void decimate(const std::byte* source, std::byte* target, Lines runs, Lines rows,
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

}  // namespace pyacl::cpu::PYACL_TARGET
