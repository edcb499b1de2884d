// Means of the taps that are not missing, for the windows of overviews: straight from input to output.
#include "cpu/simd/rounding.h"
#include "cpu/vector/pool/converting.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

template <class V>
struct Counted {
  V sum, count;
};

template <class T, bool MissesNan>
struct PresentReals {
  using Item = T;
  using V = Vec<T>;
  static constexpr int kLeastSide = 1;
  V marker;

  explicit PresentReals(const Constants& constants) : marker(splat(Element{constants.marker}.as<T>())) {}

  PYACL_INLINE void add(Counted<V>& total, const T* items) const {
    const V values = load(items);
    const auto is_present = MissesNan ? values == values : values != marker;
    total.sum += V(decltype(is_present)(values) & is_present);
    total.count += V(decltype(is_present)(splat(T(1))) & is_present);
  }
  PYACL_INLINE Counted<V> closed(Counted<V> total, int64_t) const { return total; }
  PYACL_INLINE void finish(T* items, Counted<V> total) const {
    store(items, total.count == 0 ? marker : total.sum / total.count);
  }
};

// A lane holds two neighbours. Until it is closed, each byte of its count has that column's missing taps.
struct PresentBytes {
  using Item = uint8_t;
  using V = Vec<uint16_t>;
  static constexpr int kLeastSide = 2;
  Vec<uint8_t> marker, flip;
  Rounding rounding;

  explicit PresentBytes(const Constants& constants)
      : marker(splat(uint8_t(constants.marker))),
        flip(splat(uint8_t(constants.flip))),
        rounding(constants.rounding) {}

  static PYACL_INLINE V both_bytes(V pairs) { return (pairs & 0xff) + (pairs >> 8); }

  PYACL_INLINE void add(Counted<V>& total, const uint8_t* items) const {
    const Vec<uint8_t> levels = load(items), is_missing = Vec<uint8_t>(levels == marker);
    total.sum += both_bytes(V((levels ^ flip) & ~is_missing));
    total.count = V(as<uint8_t>(total.count) - is_missing);
  }
  PYACL_INLINE Counted<V> closed(Counted<V> total, int64_t rows) const {
    return {total.sum, uint16_t(2 * rows) - both_bytes(total.count)};
  }
  PYACL_INLINE void finish(uint8_t* items, Counted<V> total) const {
    const auto sums = as<uint32_t>(total.sum - total.count * (V(flip) >> 8)),
               counts = as<uint32_t>(total.count);
    const auto mean = [&](int shift) PYACL_INLINED {
      const auto real = [&](Vec<uint32_t> pairs)
                            PYACL_INLINED { return convert<float>(as<int32_t>(pairs << shift) >> 16); };
      const Vec<float> exact = real(sums) / real(counts);
      return as<uint32_t>(
          round_to_int(rounding == Rounding::half_even ? exact : round_lanes(exact, rounding)));
    };
    const V means = V((mean(16) & 0xffff) | mean(0) << 16);
    store_narrow(items, as<int16_t>((total.count == 0 ? V(marker) : means) & 0xff));
  }
};

template <int Phase>
constexpr int third_of_two(int lane, int lanes) {
  return 3 * lane + Phase < 2 * lanes ? 3 * lane + Phase : 0;
}
template <int Phase>
constexpr int third_of_last(int lane, int lanes) {
  return 3 * lane + Phase < 2 * lanes ? lane : 3 * lane + Phase - lanes;
}

template <int Phase, class V>
PYACL_INLINE V every_third(V a, V b, V c) {
  return shuffle<third_of_last<Phase>>(shuffle<third_of_two<Phase>>(a, b), c);
}

template <class V>
PYACL_INLINE V add_threes(V a, V b, V c) {
  return every_third<0>(a, b, c) + every_third<1>(a, b, c) + every_third<2>(a, b, c);
}

// The totals of a vector of windows, which take so many vectors of each row.
template <int Vectors, class Policy, class V = typename Policy::V>
PYACL_INLINE Counted<V> tile_totals(const Policy& policy, const Sweep& sweep, const std::byte* source) {
  if constexpr (Vectors > 3) {
    const auto a = tile_totals<Vectors / 2>(policy, sweep, source);
    const auto b = tile_totals<Vectors / 2>(policy, sweep, source + Vectors / 2 * sizeof(V));
    return {pairwise_add(a.sum, b.sum), pairwise_add(a.count, b.count)};
  } else {
    Counted<V> t[Vectors];
    PYACL_UNROLL
    for (Counted<V>& total : t) total.sum = total.count = V{};
    for (int64_t row = 0; row < sweep.tap_count; ++row) {
      const std::byte* const items = source + sweep.taps[row];
      prefetch_span<Vectors * sizeof(V)>(items, sweep.ahead);
      PYACL_UNROLL
      for (int i = 0; i < Vectors; ++i)
        policy.add(t[i], reinterpret_cast<const typename Policy::Item*>(items + i * sizeof(V)));
    }
    PYACL_UNROLL
    for (Counted<V>& total : t) total = policy.closed(total, sweep.tap_count);
    if constexpr (Vectors == 1) return t[0];
    if constexpr (Vectors == 2)
      return {pairwise_add(t[0].sum, t[1].sum), pairwise_add(t[0].count, t[1].count)};
    if constexpr (Vectors == 3)
      return {add_threes(t[0].sum, t[1].sum, t[2].sum), add_threes(t[0].count, t[1].count, t[2].count)};
  }
}

template <class Policy, int Side>
void sweep_tiles(const Sweep& given, const Constants& constants) {
  using Item = typename Policy::Item;
  constexpr int lanes = kLanesOf<typename Policy::V>;
  const Sweep sweep = given;
  const Policy policy(constants);
  for (int64_t line = 0; line < sweep.lines; ++line) {
    const std::byte* const source = sweep.source + line * sweep.source_step;
    Item* const target = reinterpret_cast<Item*>(sweep.target + line * sweep.target_step);
    for (int64_t next = 0; next < sweep.length; next += lanes) {
      const int64_t x = std::min(next, sweep.length - lanes);
      policy.finish(target + x,
                    tile_totals<Side / Policy::kLeastSide>(policy, sweep, source + x * Side * sizeof(Item)));
    }
  }
}

template <class Policy>
Reduction::Loop loop_for(int64_t side) {
  if constexpr (Policy::kLeastSide == 1) {
    if (side == 3) return sweep_tiles<Policy, 3>;
  }
  if (side == 2) return sweep_tiles<Policy, 2>;
  if (side == 4) return sweep_tiles<Policy, 4>;
  return side == 8 ? sweep_tiles<Policy, 8> : nullptr;
}

template <class T>
Reduction::Loop real_loop_for(int64_t side, const Nodata& nodata) {
  return nodata.is_nan() ? loop_for<PresentReals<T, true>>(side) : loop_for<PresentReals<T, false>>(side);
}

}  // namespace

Reduction::Loop present_tiles_loop(const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  if (!plan.nodata || plan.adds || plan.squares || plan.output.dtype != dtype ||
      plan.border() == Border::constant)
    return nullptr;
  const int64_t side = plan.axes[kWidth].kernel;
  if (dtype == DType::f32) return real_loop_for<float>(side, *plan.nodata);
  if (dtype == DType::f64) return real_loop_for<double>(side, *plan.nodata);
  return size_of(dtype) == 1 ? loop_for<PresentBytes>(side) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
