// A window that slides over keys which were sorted once. It is a set of their ranks, a bit for each, so a tap
// enters or leaves in one step, and the next middle lies near the last.
#pragma once

#include <vector>

#include "cpu/simd/bits.h"

namespace pyacl::cpu::PYACL_TARGET::median {

// Numbers have the first ranks, then NaNs, and then absent taps. These are where each kind ends.
struct RankLimits {
  int64_t numbers, present, all;
};

struct Places {
  const uint32_t *first, *last;

  Places(const std::vector<uint32_t>& places) : first(places.data()), last(first + places.size()) {}
};

// A move of a window. A slab of taps leaves it and another enters, each so far past its corner.
struct Step {
  Places slab;
  int64_t leaving, entering, move;
};

// The taps of a window.
class Members {
 public:
  // It starts empty, with its corner on the first of `ranks`.
  Members(std::vector<uint64_t>& room, const uint32_t* ranks, RankLimits limits)
      : corner_(ranks), limits_(limits) {
    room.assign(limits.all / 64 + 2, 0);
    words_ = room.data();
  }

  // Adds the taps at those places past the corner.
  PYACL_INLINE void add(Places places) {
    for (const uint32_t* place = places.first; place < places.last; ++place)
      below_ += flip(corner_[*place]), count(corner_[*place], 1);
  }

  PYACL_INLINE void slide(const Step& step) {
    const uint32_t *const leaving = corner_ + step.leaving, *const entering = corner_ + step.entering;
    for (const uint32_t* place = step.slab.first; place < step.slab.last; ++place)
      below_ += flip(entering[*place]) - flip(leaving[*place]);
    const bool is_plain = limits_.numbers == limits_.all;
    for (const uint32_t* place = step.slab.first; !is_plain && place < step.slab.last; ++place)
      count(entering[*place], 1), count(leaving[*place], -1);
    corner_ += step.move;
  }

  // The lower and upper middle ranks. With a NaN both are the first NaN's, and with no tap the first absent.
  PYACL_INLINE std::pair<int64_t, int64_t> middles() {
    if (present_ == 0) return {limits_.present, limits_.present};
    if (numbers_ < present_) return {limits_.numbers, limits_.numbers};
    const int64_t lower = member((present_ - 1) >> 1);
    return {lower, present_ & 1 ? lower : next(lower)};
  }

 private:
  // Lets a rank in or out. Returns whether it lies before the cursor.
  PYACL_INLINE int64_t flip(uint32_t rank) {
    words_[rank / 64] ^= uint64_t{1} << rank % 64;
    return rank / 64 < word_;
  }

  PYACL_INLINE void count(uint32_t rank, int64_t sign) {
    present_ += sign * (rank < limits_.present), numbers_ += sign * (rank < limits_.numbers);
  }

  // The member that has `smaller` others below it.
  PYACL_INLINE int64_t member(int64_t smaller) {
    while (below_ > smaller) below_ -= __builtin_popcountll(words_[--word_]);
    for (int count; below_ + (count = __builtin_popcountll(words_[word_])) <= smaller; ++word_)
      below_ += count;
    return 64 * word_ + nth_set_bit(words_[word_], smaller - below_);
  }

  // The member after this one.
  PYACL_INLINE int64_t next(int64_t rank) const {
    int64_t word = rank / 64;
    uint64_t bits = words_[word] & ~uint64_t{1} << rank % 64;
    while (bits == 0) bits = words_[++word];
    return 64 * word + __builtin_ctzll(bits);
  }

  uint64_t* words_;
  const uint32_t* corner_;
  RankLimits limits_;
  int64_t present_ = 0, numbers_ = 0;
  int64_t word_ = 0, below_ = 0;  // a cursor, and the members in the words before it
};

}  // namespace pyacl::cpu::PYACL_TARGET::median
