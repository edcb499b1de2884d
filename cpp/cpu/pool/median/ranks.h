// A window that slides over keys which were sorted once. It is a set of their ranks, a bit for each, so a tap
// enters or leaves in one step, and the next middle lies near the last.
#pragma once

#include <vector>

#include "core/tensor.h"

namespace pyacl::cpu::median {

// Sorts `places` by their `keys`, in a time that grows with their number alone.
void sort_places(const uint64_t* keys, std::vector<uint32_t>& places, std::vector<uint64_t>& room);

class RankSet {
 public:
  void reset(int64_t ranks) {
    words_.assign(ranks / 64 + 2, 0);
    word_ = below_ = 0;
  }

  // Adds the ranks at those places, or with a `sign` of -1 removes them.
  __attribute__((always_inline)) void toggle(const uint32_t* ranks, const std::vector<uint32_t>& places,
                                             int64_t sign) {
    uint64_t* const words = words_.data();
    const int64_t cursor = word_;
    int64_t below = 0;
    for (const uint32_t place : places) {
      const uint32_t rank = ranks[place];
      words[rank / 64] ^= uint64_t{1} << rank % 64;
      below += rank / 64 < cursor;
    }
    below_ += sign * below;
  }

  // The member that has `smaller` others below it. Inlined, so as to count bits as the caller's target can.
  __attribute__((always_inline)) int64_t member(int64_t smaller) {
    while (below_ > smaller) below_ -= __builtin_popcountll(words_[--word_]);
    for (int count; below_ + (count = __builtin_popcountll(words_[word_])) <= smaller; ++word_)
      below_ += count;
    uint64_t bits = words_[word_];
    int64_t left = smaller - below_, rank = 64 * word_;
#pragma GCC unroll 6
    for (int half = 32; half > 0; half /= 2) {
      const int64_t count = __builtin_popcountll(bits & ((uint64_t{1} << half) - 1)),
                    skips = -int64_t(count <= left);
      left -= count & skips, rank += half & skips, bits >>= half & skips;
    }
    return rank;
  }

  // The member after this one.
  int64_t next(int64_t rank) const {
    int64_t word = rank / 64;
    uint64_t bits = words_[word] & ~uint64_t{1} << rank % 64;
    while (bits == 0) bits = words_[++word];
    return 64 * word + __builtin_ctzll(bits);
  }

 private:
  std::vector<uint64_t> words_;
  int64_t word_ = 0, below_ = 0;  // a cursor, and the members in the words before it
};

}  // namespace pyacl::cpu::median
