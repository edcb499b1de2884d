// What the present taps of a vector of outputs add up to.
#pragma once

#include "cpu/simd/simd.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::nodata {

template <class Real>
using Mask = Vec<SignedOfSize<sizeof(Real)>>;

// Whether rounding to the result leaves equal taps their value, and a mean of finite ones finite.
inline bool rounding_hides_errors(const ScalePlan& plan, int real_bytes) {
  const DType input = plan.input.dtype, output = plan.output.dtype;
  if (!is_float(output)) return size_of(output) < 8;
  return size_of(output) < real_bytes && (input == output || size_of(input) < size_of(output));
}

// If `KeepsFlatRegions`, it sees to both itself. All parts start as zeros, and a tap of zeros changes none.
template <class Real, bool KeepsFlatRegions>
struct Total {
  using V = Vec<Real>;
  using M = Mask<Real>;
  static constexpr int kParts = KeepsFlatRegions ? 4 : 2;
  enum { kSum, kWeight, kSetBits, kClearBits };  // the last two: those that are so in some tap
  V parts[kParts];

  // The weights of an output add up to no more than this, so that no sum overflows.
  static constexpr double kWhole = KeepsFlatRegions ? 0.5 : 1;

  static PYACL_INLINE Total at(const Real* first, int64_t part_stride) {
    Total total;
    PYACL_UNROLL
    for (int part = 0; part < kParts; ++part) total.parts[part] = load(first + part * part_stride);
    return total;
  }

  PYACL_INLINE void put(Real* first, int64_t part_stride) const {
    PYACL_UNROLL
    for (int part = 0; part < kParts; ++part) store(first + part * part_stride, parts[part]);
  }

  PYACL_INLINE void add_element(V weight, V value, M is_valid) {
    parts[kSum] = fma(weight, V(M(value) & is_valid), parts[kSum]);
    parts[kWeight] += V(M(weight) & is_valid);
    note_bits(M(value) & is_valid, ~M(value) & is_valid);
  }

  PYACL_INLINE void add(V weight, const Total& other) {
    parts[kSum] = fma(weight, other.parts[kSum], parts[kSum]);
    parts[kWeight] = fma(weight, other.parts[kWeight], parts[kWeight]);
    if constexpr (KeepsFlatRegions) note_bits(M(other.parts[kSetBits]), M(other.parts[kClearBits]));
  }

  // Stores a dividend and its divisor.
  PYACL_INLINE void put_mean(Real* sums, Real* weights) const {
    V sum = parts[kSum], weight = parts[kWeight];
    if constexpr (KeepsFlatRegions) {
      const M is_flat = (M(parts[kSetBits]) & M(parts[kClearBits])) == 0;
      sum = is_flat < 0 ? parts[kSetBits] : sum;
      weight = is_flat < 0 ? V(M(splat(Real(1))) & (weight != 0)) : weight;
    }
    store(sums, sum), store(weights, weight);
  }

 private:
  PYACL_INLINE void note_bits([[maybe_unused]] M set, [[maybe_unused]] M clear) {
    if constexpr (KeepsFlatRegions) {
      parts[kSetBits] = V(M(parts[kSetBits]) | set);
      parts[kClearBits] = V(M(parts[kClearBits]) | clear);
    }
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET::nodata
