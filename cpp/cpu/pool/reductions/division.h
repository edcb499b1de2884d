// Sums of integers to their means, rounded as Constants say.
#pragma once

#include "cpu/pool/reduction.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// Rounds sum / count exactly, given a guess that is right or one too low.
template <class Total>
struct ExactDivision {
  using V = Vec<Total>;
  using Signed = std::make_signed_t<Total>;
  V tie_mask, tie_stays;

  explicit ExactDivision(const pool::Constants& constants)
      : tie_mask(splat(Total(constants.tie_mask))), tie_stays(splat(Total(constants.tie_stays))) {}

  // A comparison that holds is -1.
  PYACL_INLINE V operator()(V sum, V count, V guess) const {
    const V remainder = sum - guess * count, stays = V((guess & tie_mask) == tie_stays);
    return guess - V(as<Signed>(remainder + remainder + stays) > as<Signed>(count - 1));
  }
};

// For a count of 2^divisor_bits, at least 2. The sum comes with `bias` added, which takes a tie to just below
// the next quotient, or to it if ties never stay.
template <class Total>
struct ShiftDivision {
  using V = Vec<Total>;
  int bits;
  Total bias;
  V tie_mask;

  explicit ShiftDivision(const pool::Constants& constants)
      : bits(constants.divisor_bits),
        bias(Total((Total{1} << (bits - 1)) - (constants.tie_mask != 0))),
        tie_mask(splat(Total(constants.tie_mask << bits))) {}

  PYACL_INLINE V nudged(V biased) const { return biased - V((biased & tie_mask) != 0); }
  PYACL_INLINE V operator()(V biased) const { return nudged(biased) >> bits; }
};

// A direct loop that runs `Shifting` where the count allows it.
template <pool::Reduction::Loop Shifting, pool::Reduction::Loop Dividing>
void shift_or_divide(const pool::LoopArgs& args, const pool::Constants& constants) {
  const uint64_t count = args.divisor.count.bits;
  if (count < 2 || (count & (count - 1)) != 0) return Dividing(args, constants);
  pool::Constants shifting = constants;
  shifting.divisor_bits = __builtin_ctzll(count);
  Shifting(args, shifting);
}

}  // namespace pyacl::cpu::PYACL_TARGET
