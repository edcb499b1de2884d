#include "cpu/pool/reductions/nodata_blocks.h"

#include "cpu/common/shuffle_table.h"
#include "cpu/pool/reductions/nodata_policies.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using pool::Constants;
using pool::LoopArgs;
using pool::Reduction;

template <class T, bool MissesNan>
struct RealColumns : NodataReals<T, MissesNan> {
  using NodataReals<T, MissesNan>::NodataReals;
  using Totals = Counted<Vec<T>>;
  static constexpr int kLeastSide = 1;

  PYACL_INLINE void add(Totals& total, const T* items) const {
    total = CountedSum<T>::join(total, this->read(items));
  }
  PYACL_INLINE Totals closed(Totals total, int64_t) const { return total; }
};

// A lane holds two neighbours. Until it is closed, each half of its count has that column's missing taps.
template <class T>
struct LevelPairs {
  using Item = T;
  using Wide = SignedOfSize<2 * sizeof(T)>;
  using V = Vec<std::make_unsigned_t<Wide>>;
  static constexpr int kLeastSide = 2;
  Vec<T> marker, flip;
  LevelMeans<T> means;

  explicit LevelPairs(const Constants& constants)
      : marker(splat(T(constants.marker))), flip(splat(T(constants.flip))), means(constants) {}

  static PYACL_INLINE V both_halves(V pairs) { return (pairs & T(-1)) + (pairs >> 8 * sizeof(T)); }

  PYACL_INLINE void add(Counted<V>& total, const T* items) const {
    const Vec<T> levels = load(items), is_missing = Vec<T>(levels == marker);
    total.sum += both_halves(V((levels ^ flip) & ~is_missing));
    total.count = V(as<T>(total.count) - is_missing);
  }
  PYACL_INLINE Counted<V> closed(Counted<V> total, int64_t rows) const {
    return {total.sum, Lane<V>(2 * rows) - both_halves(total.count)};
  }
  PYACL_INLINE void finish(T* items, Counted<V> total) const {
    const V offsets = total.count << (8 * sizeof(T) - 1) & V(V(flip) != 0);
    store_narrow(items, as<Wide>(means(total.sum - offsets, total.count)));
  }
};

// Up to four bytes have a mean that is a whole number of twelfths, which takes no division. It must not be
// able to equal nodata.
struct QuadByteSum : LevelPairs<uint8_t> {
  V tie_mask, tie_stays;

  explicit QuadByteSum(const Constants& constants)
      : LevelPairs(constants),
        tie_mask(splat(uint16_t(constants.tie_mask))),
        tie_stays(splat(uint16_t(constants.tie_stays))) {}

  PYACL_INLINE void finish(uint8_t* items, Counted<V> total) const {
    const auto twelve_over = as<uint8_t>(splat(uint64_t{0x0304060c00}));
    const V twelfths = total.sum * V(lookup_groups(twelve_over, as<uint8_t>(total.count))),
            one_twelfth = splat<uint16_t>(5462);
    const V stays = V((multiply_high(twelfths, one_twelfth) & tie_mask) == tie_stays);
    const V levels = multiply_high(twelfths + 6 + stays, one_twelfth) ^ V(flip) >> 8;
    store_narrow(items, as<int16_t>(total.count == 0 ? V(marker) >> 8 : levels));
  }
};

template <class V>
PYACL_INLINE V add_threes(V a, V b, V c) {
  return every_third<0>(a, b, c) + every_third<1>(a, b, c) + every_third<2>(a, b, c);
}

// The totals of a vector of windows, which take so many vectors of each row. `Rows` is 0 for any number.
template <int Vectors, int Rows, class Policy, class V = typename Policy::V>
PYACL_INLINE Counted<V> tile_totals(const Policy& policy, const LoopArgs& args, const std::byte* source) {
  if constexpr (Vectors > 3) {
    const auto a = tile_totals<Vectors / 2, Rows>(policy, args, source);
    const auto b = tile_totals<Vectors / 2, Rows>(policy, args, source + Vectors / 2 * sizeof(V));
    return {pairwise_add(a.sum, b.sum), pairwise_add(a.count, b.count)};
  } else {
    const int64_t rows = Rows ? Rows : args.tap_count;
    Counted<V> t[Vectors];
    PYACL_UNROLL
    for (Counted<V>& total : t) total.sum = total.count = V{};
    for (int64_t row = 0; row < rows; ++row) {
      const std::byte* const items = source + args.taps[row];
      prefetch_span<Vectors * sizeof(V)>(items, args.ahead);
      PYACL_UNROLL
      for (int i = 0; i < Vectors; ++i)
        policy.add(t[i], reinterpret_cast<const typename Policy::Item*>(items + i * sizeof(V)));
    }
    PYACL_UNROLL
    for (Counted<V>& total : t) total = policy.closed(total, rows);
    if constexpr (Vectors == 1) return t[0];
    if constexpr (Vectors == 2)
      return {pairwise_add(t[0].sum, t[1].sum), pairwise_add(t[0].count, t[1].count)};
    if constexpr (Vectors == 3)
      return {add_threes(t[0].sum, t[1].sum, t[2].sum), add_threes(t[0].count, t[1].count, t[2].count)};
  }
}

template <class Policy, int Side, int Rows = 0>
void tiles_loop(const LoopArgs& given, const Constants& constants) {
  using Item = typename Policy::Item;
  constexpr int lanes = kLanesOf<typename Policy::V>;
  const LoopArgs args = given;
  const Policy policy(constants);
  for (int64_t line = 0; line < args.lines; ++line) {
    const std::byte* const source = args.source + line * args.source_step;
    Item* const target = reinterpret_cast<Item*>(args.target + line * args.target_step);
    for (int64_t next = 0; next < args.length; next += lanes) {
      const int64_t x = std::min(next, args.length - lanes);
      policy.finish(target + x, tile_totals<Side / Policy::kLeastSide, Rows>(
                                    policy, args, source + x * Side * sizeof(Item)));
    }
  }
}

template <class Policy, class OfFour = Policy>
Reduction::Loop loop_for(int64_t side) {
  if constexpr (Policy::kLeastSide == 1) {
    if (side == 3) return tiles_loop<Policy, 3>;
  }
  if (side == 4) return tiles_loop<Policy, 4>;
  if (side == 8) return tiles_loop<Policy, 8>;
  if (side != 2) return nullptr;
  return [](const LoopArgs& args, const Constants& constants) {
    (args.tap_count == 2 ? tiles_loop<OfFour, 2, 2> : tiles_loop<Policy, 2>)(args, constants);
  };
}

template <class T>
Reduction::Loop real_loop_for(int64_t side, const Nodata& nodata) {
  return nodata.is_nan() ? loop_for<RealColumns<T, true>>(side) : loop_for<RealColumns<T, false>>(side);
}

}  // namespace

Reduction::Loop nodata_blocks_loop(const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  if (plan.border() == Border::constant || plan.input.inner > 1 ||
      plan.output.size[kWidth] < kLanes<uint16_t>)
    return nullptr;
  const int64_t side = plan.axes[kWidth].kernel;
  if (dtype == DType::f32) return real_loop_for<float>(side, *plan.nodata);
  if (dtype == DType::f64) return real_loop_for<double>(side, *plan.nodata);
  if (size_of(dtype) == 2) return loop_for<LevelPairs<uint16_t>>(side);
  return plan.nodata->is_extreme() ? loop_for<LevelPairs<uint8_t>, QuadByteSum>(side)
                                   : loop_for<LevelPairs<uint8_t>>(side);
}

}  // namespace pyacl::cpu::PYACL_TARGET
