// A window that slides over keys which were sorted once. It is a set of their ranks, a bit for each, so a tap
// enters or leaves in one step, and the next middle lies near the last.
#pragma once

#include <array>
#include <vector>

#include "core/tensor.h"

namespace pyacl::cpu::median {

// Sorts `places` by their `keys`, in a time that grows with their number alone.
void sort_places(const uint64_t* keys, std::vector<uint32_t>& places, std::vector<uint64_t>& room);

// Of each byte, the places of its set bits.
inline constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> places{};
  for (int byte = 0; byte < 256; ++byte)
    for (int bit = 0, found = 0; bit < 8; ++bit)
      if (byte >> bit & 1) places[byte][found++] = uint8_t(bit);
  return places;
}();

// The place of the set bit that has `n` others below it.
__attribute__((always_inline)) inline int64_t nth_set_bit(uint64_t bits, uint64_t n) {
  constexpr uint64_t kOnes = ~uint64_t{0} / 255;
  uint64_t counts = bits - (bits >> 1 & 0x55 * kOnes);
  counts = (counts & 0x33 * kOnes) + (counts >> 2 & 0x33 * kOnes);
  const uint64_t through = ((counts + (counts >> 4)) & 0x0f * kOnes) * kOnes;  // each byte and those before
  const int shift = __builtin_ctzll((through + (127 - n) * kOnes) & 0x80 * kOnes) - 7;
  return shift + kSetBits[bits >> shift & 255][n - (through << 8 >> shift & 255)];
}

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

// The taps of a window. Its functions are inlined, so as to count bits as the caller's target can.
class Members {
 public:
  // It starts empty, with its corner on the first of `ranks`.
  Members(std::vector<uint64_t>& room, const uint32_t* ranks, RankLimits limits)
      : corner_(ranks), limits_(limits) {
    room.assign(limits.all / 64 + 2, 0);
    words_ = room.data();
  }

  // Adds the taps at those places, `offset` past the corner, or with a `sign` of -1 removes them.
  __attribute__((always_inline)) void toggle(int64_t offset, Places places, int64_t sign) {
    const uint32_t* const ranks = corner_ + offset;
    int64_t below = 0;
    for (const uint32_t* place = places.first; place < places.last; ++place) {
      const uint32_t rank = ranks[*place];
      words_[rank / 64] ^= uint64_t{1} << rank % 64;
      below += rank / 64 < word_;
    }
    const bool is_plain = limits_.numbers == limits_.all;
    int64_t present = is_plain ? places.last - places.first : 0, numbers = present;
    for (const uint32_t* place = places.first; !is_plain && place < places.last; ++place)
      present += ranks[*place] < limits_.present, numbers += ranks[*place] < limits_.numbers;
    below_ += sign * below, present_ += sign * present, numbers_ += sign * numbers;
  }

  __attribute__((always_inline)) void slide(const Step& step) {
    toggle(step.leaving, step.slab, -1), toggle(step.entering, step.slab, 1);
    corner_ += step.move;
  }

  // The lower and upper middle ranks. With a NaN both are the first NaN's, and with no tap the first absent.
  __attribute__((always_inline)) std::pair<int64_t, int64_t> middles() {
    if (present_ == 0) return {limits_.present, limits_.present};
    if (numbers_ < present_) return {limits_.numbers, limits_.numbers};
    const int64_t lower = member((present_ - 1) >> 1);
    return {lower, present_ & 1 ? lower : next(lower)};
  }

 private:
  // The member that has `smaller` others below it.
  __attribute__((always_inline)) int64_t member(int64_t smaller) {
    while (below_ > smaller) below_ -= __builtin_popcountll(words_[--word_]);
    for (int count; below_ + (count = __builtin_popcountll(words_[word_])) <= smaller; ++word_)
      below_ += count;
    return 64 * word_ + nth_set_bit(words_[word_], smaller - below_);
  }

  // The member after this one.
  __attribute__((always_inline)) int64_t next(int64_t rank) const {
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

}  // namespace pyacl::cpu::median
