// Elements in lanes of at least 32 bits, to go with their positions.
#pragma once

#include "cpu/kernel.h"
#include "cpu/pool/row_taps.h"
#include "cpu/simd/simd.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

// The greatest key is the extremum. An integer T is unsigned, and stands for its signed twin too.
template <class T>
struct IndexKeys {
  using Index = SignedOfSize<std::max<int>(sizeof(T), 4)>;
  using Key =
      std::conditional_t<std::is_integral_v<T>, Index, std::conditional_t<sizeof(T) == 8, double, float>>;
  static constexpr int kCount = kLanes<Key>;
  static constexpr Key kLeast =
      std::is_integral_v<T> ? std::numeric_limits<Key>::lowest() : -std::numeric_limits<Key>::infinity();

  explicit IndexKeys(const PoolPlan& plan) {
    using Bits = std::make_unsigned_t<Index>;
    constexpr Bits sign = Bits{1} << (8 * (std::is_integral_v<T> ? sizeof(T) : sizeof(Key)) - 1);
    Bits bits = !plan.least_wins ? 0 : std::is_integral_v<T> ? ~Bits{0} : sign;
    if (std::is_integral_v<T> && is_signed_integer(plan.input.dtype) != (sizeof(T) >= 4)) bits ^= sign;
    flip = splat(Index(bits));
  }

  static PYACL_INLINE Vec<Key> widen(const T* items) {
    if constexpr (is_half_v<T>) {
      return load_float(items);
    } else if constexpr (sizeof(T) < 4) {
      return load_wide<Key>(items);
    } else {
      return load_as<Vec<Key>>(items);
    }
  }

  // From widened elements to keys, and back.
  PYACL_INLINE Vec<Key> flipped(Vec<Key> v) const { return as<Key>(as<Index>(v) ^ flip); }

  PYACL_INLINE void store_values(T* items, Vec<Key> keys) const {
    if constexpr (is_half_v<T>) {
      store_float(items, flipped(keys));
    } else if constexpr (sizeof(T) < 4) {
      store_narrow(items, flipped(keys));
    } else {
      store(items, flipped(keys));
    }
  }

  // `origin + index`, which is not negative, as 8 bytes or as its lowest one.
  static PYACL_INLINE void store_indices(std::byte* target, int64_t bytes, Vec<Index> index, int64_t origin) {
    if constexpr (sizeof(Index) == 8) {
      bytes == 1 ? store(target, convert<uint8_t>(index + origin)) : store(target, index + origin);
    } else if (bytes == 1) {
      store_narrow(reinterpret_cast<uint8_t*>(target), ((index & 255) + Index(origin & 255)) & 255);
    } else {
      store(target, as<int64_t>(zip<0>(index, Vec<Index>{})) + origin);
      store(target + kVectorBytes, as<int64_t>(zip<1>(index, Vec<Index>{})) + origin);
    }
  }

  // A NaN beats every number, and nothing beats a NaN. For vectors, and for single keys.
  template <class V>
  static PYACL_INLINE auto beats(V a, V b) {
    return ((a <= b) == 0) & (b == b);
  }

  // The same where taps come in any order: of equals, the lower index wins.
  template <class V, class I>
  static PYACL_INLINE auto replaces(V key, I index, V best, I best_index) {
    return beats(key, best) | ((beats(best, key) == 0) & (index < best_index));
  }

  Vec<Index> flip;
};

// `make(Tag<T>{})` for the T that stands for `dtype`.
template <class Make>
KernelPtr with_key_type(DType dtype, const Make& make) {
  return with_type(dtype, [&](auto tag) -> KernelPtr {
    using T = typename decltype(tag)::type;
    return make(
        Tag<std::conditional_t<std::is_integral_v<T>, std::make_unsigned_t<SignedOfSize<sizeof(T)>>, T>>{});
  });
}

inline int index_lanes(const PoolPlan& plan) { return kVectorBytes / std::max(size_of(plan.input.dtype), 4); }

constexpr int64_t kMostListedTaps = 1 << 15;  // so that their list fits the scratch

// Whether vectors are best laid along the rows of one window.
inline bool has_long_windows(const PoolPlan& plan) {
  const int lanes = index_lanes(plan);
  const WindowAxis& width = plan.axes[kWidth];
  return plan.input.inner <= lanes && width.dilation == 1 &&
         (width.outputs == 1 || pool::fresh_reads(width) == width.kernel) &&
         width.most_reads() * plan.input.inner >= 2 * lanes && plan.window_taps() >= 16 * lanes;
}

// Whether the plan has indices, and a position within a window's rows fits in 32 bits.
inline bool takes_indices(const PoolPlan& plan) {
  if (!plan.with_indices()) return false;
  assert(!plan.nodata && plan.border() == Border::exclude);
  double reach = double(plan.axes[kWidth].size + kVectorBytes) * double(plan.index_steps[kWidth]);
  for (int axis : {kDepth, kHeight})
    reach +=
        double(std::min(plan.axes[axis].span(), plan.axes[axis].size) - 1) * double(plan.index_steps[axis]);
  return reach < kMaxExtent;
}

}  // namespace pyacl::cpu::PYACL_TARGET
