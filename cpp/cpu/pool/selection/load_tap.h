// For the kernels that look at every tap of a window, rather than at running totals.
#pragma once

#include "cpu/common/shuffle_table.h"
#include "cpu/kernels.h"
#include "cpu/pool/selection/column_taps.h"

namespace pyacl::cpu::PYACL_TARGET {

constexpr int64_t kMostVotes = 255;  // they are counted in the labels' own lanes

inline bool takes_small_majority(const PoolPlan& plan) {
  const double taps = plan.kernel_taps();
  return plan.statistic == Statistic::majority && taps <= kMostVotes;
}

// One tap of a vector of outputs. `read(items)` loads a vector of consecutive elements.
// A lane whose tap reads nothing gets the first element at `row`.
template <bool MayScatter = true, class T, class Read>
PYACL_INLINE auto load_tap(const T* row, pool::ColumnTaps::Tap tap, const int32_t* offsets,
                           const pool::ColumnTaps::Step* steps, const Read& read) {
  using Kind = pool::ColumnTaps::Kind;
  constexpr int lanes = kLanesOf<decltype(read(row))>;
  if (!MayScatter || tap.kind < Kind::shuffled) {
    const T* items = row + tap.offset;
    if (tap.kind == Kind::adjacent) return read(items);
    if (tap.kind == Kind::even) return every_second<0>(read(items), read(items + lanes));
    return every_second<1>(read(items), read(items + lanes));
  }
  T copy[kLanes<T>];
  if (tap.kind == Kind::scattered) {
    for (int lane = 0; lane < lanes; ++lane) copy[lane] = row[offsets[lane]];
    return read(copy);
  }
  using Bytes = std::conditional_t<lanes * sizeof(T) <= 16, Bytes16, Vec<uint8_t>>;
  const auto* const bytes = reinterpret_cast<const std::byte*>(row);
  Bytes picked{};
  for (const auto *step = steps + tap.offset, *end = step + tap.steps; step != end; ++step) {
    if constexpr (sizeof picked == 16) {
      picked |= lookup(load_as<Bytes>(bytes + step->windows[0]), load_as<Bytes>(step->picks));
    } else {
      picked |= lookup_groups(load_groups(bytes, step->windows), load_as<Bytes>(step->picks));
    }
  }
  store(copy, picked);
  return read(copy);
}

}  // namespace pyacl::cpu::PYACL_TARGET
