// The kernels that look at every tap of a window, rather than at running totals.
#pragma once

#include "cpu/geometry/pool/column_taps.h"
#include "cpu/kernel.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

bool indices_fits(const PoolPlan& plan);
std::unique_ptr<Kernel> indices_kernel(const PoolPlan& plan);

// What indices_kernel gives for long windows, and for pixels of several vectors.
std::unique_ptr<Kernel> long_indices_kernel(const PoolPlan& plan);
std::unique_ptr<Kernel> channel_indices_kernel(const PoolPlan& plan);

bool majority_fits(const PoolPlan& plan);
std::unique_ptr<Kernel> majority_kernel(const PoolPlan& plan);

// One tap of a vector of outputs. `read(items)` loads a vector of consecutive elements.
// A lane whose tap reads nothing gets the row's first element.
template <bool MayScatter = true, class T, class Read>
PYACL_INLINE auto load_tap(const T* row, pool::ColumnTaps::Tap tap, const int32_t* offsets,
                           const Read& read) {
  using Kind = pool::ColumnTaps::Kind;
  constexpr int lanes = kLanesOf<decltype(read(row))>;
  const T* items = row + tap.offset;
  if (tap.kind == Kind::adjacent) return read(items);
  if (tap.kind == Kind::even) return every_second<0>(read(items), read(items + lanes));
  if (!MayScatter || tap.kind == Kind::odd) return every_second<1>(read(items), read(items + lanes));
  Vec<SignedOfSize<sizeof(T)>, lanes> picked{};
#pragma GCC unroll 64
  for (int lane = 0; lane < lanes; ++lane)
    picked[lane] = bit_cast<SignedOfSize<sizeof(T)>>(row[offsets[lane]]);
  T copy[lanes];
  store(copy, picked);
  return read(copy);
}

}  // namespace pyacl::cpu::PYACL_TARGET
