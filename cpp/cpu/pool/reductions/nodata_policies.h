// Means of the taps that are not missing, in the input's dtype. tap_loops.h says what a policy is.
#pragma once

#include "cpu/common/avoid_nodata.h"
#include "cpu/pool/loops/joins.h"
#include "cpu/pool/reduction.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class V>
struct Counted {
  V sum, count;
};

template <class T>
struct CountedSum {
  using Total = T;
  using Totals = Counted<Vec<T>>;
  static constexpr bool kIsIdempotent = false;

  static PYACL_INLINE Totals join(Totals a, Totals b) { return {a.sum + b.sum, a.count + b.count}; }
  static PYACL_INLINE Vec<T> gate(Vec<T> mask) { return mask; }
  static PYACL_INLINE Totals pass(Vec<T> gate, Totals v) {
    return {Sum<T>::pass(gate, v.sum), Sum<T>::pass(gate, v.count)};
  }
};

// Means and sums of floats.
template <class T, bool MissesNan>
struct NodataReals {
  using Item = T;
  using Join = CountedSum<T>;
  using V = Vec<T>;
  V marker, neighbour, most_divisor;

  explicit NodataReals(const pool::Constants& constants)
      : marker(splat(Element{constants.marker}.as<T>())),
        neighbour(splat(constants.finishing.nodata->above.as<T>())),
        most_divisor(splat(T(constants.finishing.adds ? 1 : INFINITY))) {}

  PYACL_INLINE Counted<V> read(const T* items) const {
    const V values = load(items);
    const auto is_valid = MissesNan ? values == values : values != marker;
    return {V(decltype(is_valid)(values) & is_valid), V(decltype(is_valid)(splat(T(1))) & is_valid)};
  }

  PYACL_INLINE void finish(T* items, Counted<V> total, V = V{}, V = V{}) const {
    V mean = total.sum / min(total.count, most_divisor);
    if constexpr (!MissesNan) mean = mean == marker ? neighbour : mean;
    store(items, total.count == 0 ? marker : mean);
  }
};

// Means of 8 or 16 bits, where float32 holds each sum. T is unsigned, and stands for its signed twin too.
template <class T>
struct LevelMeans {
  uint32_t marker;
  Rounding rounding;
  AvoidNodata<float> avoid;

  explicit LevelMeans(const pool::Constants& constants)
      : marker(uint32_t(constants.marker)),
        rounding(constants.rounding),
        avoid(constants.finishing.collisions) {}

  // The bits of each mean, in the low end of a lane. Sums of 32 bits are signed.
  PYACL_INLINE Vec<uint32_t> operator()(Vec<uint32_t> sums, Vec<uint32_t> counts) const {
    return counts == 0 ? splat(marker) : rounded(sums, counts) & T(-1);
  }

  // The same for signed sums of 16 bits.
  PYACL_INLINE Vec<uint16_t> operator()(Vec<uint16_t> sums, Vec<uint16_t> counts) const {
    const auto half = [&](int shift) PYACL_INLINED {
      const auto wide = [&](Vec<uint16_t> pairs) PYACL_INLINED {
        return as<uint32_t>(as<int32_t>(as<uint32_t>(pairs) << shift) >> 16);
      };
      return rounded(wide(sums), wide(counts));
    };
    return counts == 0 ? splat(uint16_t(marker)) : as<uint16_t>((half(16) & 0xff) | half(0) << 24 >> 8);
  }

 private:
  PYACL_INLINE Vec<uint32_t> rounded(Vec<uint32_t> sums, Vec<uint32_t> counts) const {
    const Vec<float> exact =
        avoid.from<false>(convert<float>(as<int32_t>(sums)) / convert<float>(as<int32_t>(counts)));
    return as<uint32_t>(round_to_int(rounding == Rounding::half_even ? exact : round_lanes(exact, rounding)));
  }
};

// The same with totals as converting_integers.simd.cpp makes them: a count above a sum.
template <class T, class Total>
struct NodataLevels {
  using Item = T;
  using Join = Sum<Total>;
  using V = Vec<Total>;
  V sign, one, marker, bias, sum_mask;
  int sum_bits;
  LevelMeans<T> means;

  explicit NodataLevels(const pool::Constants& constants)
      : sign(splat(Total(constants.flip))),
        one(splat(Total((Total{1} << constants.finishing.sum_bits) - constants.flip))),
        marker(splat(Total(constants.marker))),
        bias(splat(Total(constants.finishing.bias))),
        sum_mask(splat(Total((Total{1} << constants.finishing.sum_bits) - 1))),
        sum_bits(constants.finishing.sum_bits),
        means(constants) {}

  PYACL_INLINE V read(const T* items) const {
    const V bits = load_wide<Total>(items);
    return ((bits ^ sign) + one) & ~V(bits == marker);
  }

  PYACL_INLINE auto mean_of(V total) const {
    const V raised = total + bias;
    return as<std::make_signed_t<Total>>(means((raised & sum_mask) - bias, raised >> sum_bits));
  }

  PYACL_INLINE void finish(T* items, V total, V, V) const { store_narrow(items, mean_of(total)); }
};

}  // namespace pyacl::cpu::PYACL_TARGET
