// Windows of three or four columns that tile the rows of one channel, for totals of 32 bits.
#pragma once

#include "cpu/pool/loops/tap_loops.h"
#include "plan/pool.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class Policy, int Side>
void wide_blocks_loop(const LoopArgs& given, const Constants& constants) {
  using Join = typename Policy::Join;
  using Total = typename Join::Total;
  using Item = typename Policy::Item;
  using V = Vec<Total>;
  constexpr int lanes = kLanes<Total>;
  const LoopArgs args = given;
  assert(args.length >= lanes && args.tap_count > 0);
  const Policy policy(constants);
  const V count = splat(args.divisor.count.as<Total>()),
          reciprocal = splat(args.divisor.reciprocal.as<Total>());
  for (int64_t line = 0; line < args.lines; ++line) {
    const std::byte* const source = args.source + line * args.source_step;
    Item* const target = reinterpret_cast<Item*>(args.target + line * args.target_step);
    for (int64_t next = 0; next < args.length; next += lanes) {
      const int64_t x = std::min(next, args.length - lanes);
      V columns[Side]{};
      const auto take = [&](int64_t row, bool starts) PYACL_INLINED {
        const Item* const items =
            reinterpret_cast<const Item*>(in_register(source + args.taps[row])) + Side * x;
        prefetch_span<Side * lanes * sizeof(Item), prefetch_nearest>(items, args.ahead);
        PYACL_UNROLL
        for (int i = 0; i < Side; ++i)
          columns[i] = joined<false>(policy, columns[i], items + i * lanes, starts);
      };
      take(0, true);
      for (int64_t row = 1; row < args.tap_count; ++row) take(row, false);
      if constexpr (Side == 3) {
        const V a = columns[0], b = columns[1], c = columns[2];
        const V total =
            Join::join(Join::join(every_third<0>(a, b, c), every_third<1>(a, b, c)), every_third<2>(a, b, c));
        policy.finish(target + x, total, count, reciprocal);
      } else {
        policy.finish(target + x,
                      Join::join_pairs(Join::join_pairs(columns[0], columns[1]),
                                       Join::join_pairs(columns[2], columns[3])),
                      count, reciprocal);
      }
    }
  }
}

// Reduction::blocks for the plan.
template <class Policy>
Reduction::Loop wide_blocks_for(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  if (plan.input.inner > 1 || plan.border() == Border::constant ||
      width.outputs < kLanes<typename Policy::Join::Total>)
    return nullptr;
  return width.kernel == 3   ? wide_blocks_loop<Policy, 3>
         : width.kernel == 4 ? wide_blocks_loop<Policy, 4>
                             : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
