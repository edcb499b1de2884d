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
  explicit Stepper(const SignalAxis& ruled) : ruled_(ruled), period_(splat(int32_t(ruled.phases().period))) {
    const Polyphase& rule = ruled.phases();
    for (int lane = 0; lane < kInts; ++lane) {
      lanes_.starts[lane] = int32_t(lane * rule.step / rule.period);
      lanes_.phases[lane] = int32_t(lane * rule.step % rule.period);
    }
    vector_ = {splat(int32_t(kInts * rule.step / rule.period)),
               splat(int32_t(kInts * rule.step % rule.period))};
  }

  // Outputs that have the same one, and those after them, have the same taps.
  int64_t key_of(int64_t output) const {
    const Polyphase& rule = ruled_.phases();
    const int64_t whole = ruled_.first_output + output;
    return rule.locate ? whole : (rule.first_position + whole * rule.step) % rule.period;
  }

  // For `count` outputs, a multiple of kInts. Starts count from the first's. Unless they are null, `phases`
  // gets theirs, and where those are rounded down, `rests` what they lack.
  template <class Real = float>
  void locate(int64_t first, int64_t count, int32_t* starts, int32_t* phases = nullptr,
              Real* rests = nullptr) const {
    const Polyphase& rule = ruled_.phases();
    if (!rule.locate) {
      const Stepper own = *this;
      Positions positions =
          add(lanes_, {Ints{}, splat(int32_t((key_of(first) + rule.period) % rule.period))});
      for (int64_t i = 0; i < count; i += kInts, positions = own.add(positions, own.vector_)) {
        store(starts + i, positions.starts);
        if (phases) store(phases + i, positions.phases);
      }
      return;
    }
    assert(count <= kMostLocated);
    int64_t wide[kMostLocated];
    double fractions[kMostLocated];
    rule.locate(ruled_.first_output + first, count, wide, fractions);
    for (int64_t i = 0; i < count; i += kLanes<double>) {
      store(starts + i, convert<int32_t>(load(wide + i) - wide[0]));
      if (!phases) continue;
      const Vec<double> exact = load(fractions + i) * double(Polyphase::kMaxPeriod);
      const auto whole = convert<int32_t>(min(exact, splat(double(Polyphase::kMaxPeriod - 1))));
      store(phases + i, whole);
      if constexpr (sizeof(Real) == 8) store(rests + i, exact - to_double(whole));
    }
  }

  static constexpr int64_t kMostLocated = 1024;

 private:
  PYACL_INLINE Positions add(Positions a, Positions b) const {
    const Ints over = a.phases + (b.phases - period_), phases = a.phases + b.phases;
    return {a.starts + (b.starts + 1) + (over >> 31),
            as<int32_t>(min(as<uint32_t>(over), as<uint32_t>(phases)))};
  }

  const SignalAxis& ruled_;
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
