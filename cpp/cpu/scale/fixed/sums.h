// A sum of taps for one vector of words, in each SumKind. All have the same members:
//   start(cells)              an output's sum before any tap
//   Weights(cells)            those of one pair of taps
//   add(taps, weights)
//   settle()                  after an `add` in unrolled code
//   total(format)
#pragma once

#include "cpu/scale/fixed/weights.h"
#include "cpu/simd/fixed_point.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// Two taps: half of each group of two vectors of bytes, or two vectors of words.
template <int Half>
struct ByteTaps {
  BytePairs pairs;
};
struct WordTaps {
  Words a, b;
};

// Unrolled if `End` is known. Otherwise that is 0, and `end` says.
template <int End, class Body>
PYACL_INLINE void repeat_for(int begin, int end, const Body& body) {
  if constexpr (End == 0) {
    for (int i = begin; i < end; ++i) body(i);
  } else {
    PYACL_UNROLL
    for (int i = begin; i < End; ++i) body(i);
  }
}

PYACL_INLINE Words repeat(uint32_t cell) { return Words(splat(cell)); }

// Without `HasLow`, for weights such as 1/4 and 3/4, half the work is left out.
template <bool HasLow>
struct SplitSum {
  static constexpr int kRegisters = 1 + HasLow;
  struct Weights {
    ByteWeights high, low;
    Weights() = default;
    PYACL_INLINE explicit Weights(const uint32_t* cells)
        : high(byte_weights(cells)), low(byte_weights(cells + 1)) {}
  };
  Words high, low;

  static PYACL_INLINE SplitSum start(const uint32_t* cells) {
    return {repeat(cells[kHighStart]), repeat(cells[kLowStart])};
  }

  template <int Half>
  PYACL_INLINE void add(ByteTaps<Half> taps, const Weights& weights) {
    high = dot<Half>(high, taps.pairs, weights.high);
    if (HasLow) low = dot<Half>(low, taps.pairs, weights.low);
  }

  PYACL_INLINE void settle() {
    high = settled(high);
    if (HasLow) low = settled(low);
  }

  PYACL_INLINE Words total(const SumFormat& format) const {
    return HasLow ? wrapping_add(high, low >> format.low_bits) : high;
  }
};

struct RoundedSum {
  static constexpr int kRegisters = 1;
  struct Weights {
    Words a, b;
    Weights() = default;
    PYACL_INLINE explicit Weights(const uint32_t* cells) : a(repeat(cells[0])), b(repeat(cells[1])) {}
  };
  Words sum;

  static PYACL_INLINE RoundedSum start(const uint32_t* cells) { return {repeat(cells[kHighStart])}; }

  PYACL_INLINE void add(WordTaps taps, const Weights& weights) {
    sum = add_rounded(add_rounded(sum, taps.a, weights.a), taps.b, weights.b);
  }

  PYACL_INLINE void settle() { sum = settled(sum); }

  PYACL_INLINE Words total(const SumFormat&) const { return sum; }
};

// SumKind::wide with `HasLow`, else SumKind::exact.
template <bool HasLow>
struct ExactSum {
  static constexpr int kRegisters = 2 + 2 * HasLow;
  struct Weights {
    WordWeights high, low;
    Weights() = default;
    PYACL_INLINE explicit Weights(const uint32_t* cells)
        : high(word_weights(cells)), low(word_weights(cells + 1)) {}
  };
  Ints high0, high1, low0, low1;

  static PYACL_INLINE ExactSum start(const uint32_t* cells) {
    const Ints high = splat(int32_t(cells[kHighStart])), low = splat(int32_t(cells[kLowStart]));
    return {high, high, low, low};
  }

  PYACL_INLINE void add(WordPairs pairs, const Weights& weights) {
    high0 = dot<0>(high0, pairs, weights.high);
    high1 = dot<1>(high1, pairs, weights.high);
    if (HasLow) {
      low0 = dot<0>(low0, pairs, weights.low);
      low1 = dot<1>(low1, pairs, weights.low);
    }
  }
  PYACL_INLINE void add(WordTaps taps, const Weights& weights) { add(pair_up(taps.a, taps.b), weights); }
  template <int Half>
  PYACL_INLINE void add(ByteTaps<Half> taps, const Weights& weights) {
    add(widen<Half>(taps.pairs), weights);
  }

  PYACL_INLINE void settle() {
    high0 = settled(high0);
    high1 = settled(high1);
    if (HasLow) {
      low0 = settled(low0);
      low1 = settled(low1);
    }
  }

  PYACL_INLINE Words total(const SumFormat& format) const {
    const auto join = [&](Ints high, Ints low) PYACL_INLINED {
      return (HasLow ? wrapping_add(high, low >> format.low_bits) : high) >> format.shift;
    };
    return pack(join(high0, low0), join(high1, low1));
  }
};

// Two vectors of totals as bytes; in each group, those of `low` and then those of `high`.
PYACL_INLINE Bytes pack_totals(Words low, Words high, const SumFormat& format) {
  return pack(low >> format.byte_shift, high >> format.byte_shift) ^ format.flip;
}

// The same, with all of `low` first.
PYACL_INLINE Bytes narrow_totals(Words low, Words high, const SumFormat& format) {
  return Bytes(narrow<int8_t>(low >> format.byte_shift, high >> format.byte_shift)) ^ format.flip;
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
