// The positions of a rule's outputs, a vector at a time and without dividing.
#pragma once

#include "cpu/simd/simd.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

using Ints = Vec<int32_t>;
constexpr int kInts = kLanes<int32_t>;

// Each is start * period + phase.
struct Positions {
  Ints starts, phases;
};

class Stepper {
 public:
  explicit Stepper(const PhaseRule& rule) : period_(splat(int32_t(rule.period))) {
    for (int lane = 0; lane < kInts; ++lane) {
      lanes_.starts[lane] = int32_t(lane * rule.step / rule.period);
      lanes_.phases[lane] = int32_t(lane * rule.step % rule.period);
    }
    vector_ = {splat(int32_t(kInts * rule.step / rule.period)),
               splat(int32_t(kInts * rule.step % rule.period))};
  }

  // Of an output with this phase and those after it, counted from its start.
  PYACL_INLINE Positions from(int64_t phase) const { return add(lanes_, {Ints{}, splat(int32_t(phase))}); }
  PYACL_INLINE Positions next(Positions positions) const { return add(positions, vector_); }

 private:
  PYACL_INLINE Positions add(Positions a, Positions b) const {
    const Ints over = a.phases + (b.phases - period_), phases = a.phases + b.phases;
    return {a.starts + (b.starts + 1) + (over >> 31),
            as<int32_t>(min(as<uint32_t>(over), as<uint32_t>(phases)))};
  }

  Ints period_;
  Positions lanes_, vector_;
};

// Lanes picked from the `Loads` vectors that `load_vector(i)` gives, by indices of 32-bit lanes.
template <int Loads, class Load>
PYACL_INLINE auto pick_lanes(Ints indices, const Load& load_vector) {
  const auto low = permute(load_vector(0), Loads == 1 ? indices : indices & (kInts - 1));
  if constexpr (Loads == 1) return low;
  const auto high = permute(load_vector(1), indices & (kInts - 1));
  return decltype(low)(indices >= kInts ? Ints(high) : Ints(low));
}

}  // namespace pyacl::cpu::PYACL_TARGET::signal
