#include "cpu/pool/median/ranks.h"

#include <numeric>

#include "cpu/runtime/thread_pool.h"

namespace pyacl::cpu::median {

// A radix sort by the 32 highest bits in which keys differ. Few keys share those, and a comparison sort ends
// it.
void sort_places(const uint64_t* keys, std::vector<uint32_t>& places, std::vector<uint64_t>& room) {
  constexpr int kMostDigitBits = 11, kMostDigits = 4;
  const auto count = int64_t(places.size());
  uint64_t least = ~uint64_t{0}, greatest = 0;
  for (const uint32_t place : places)
    least = std::min(least, keys[place]), greatest = std::max(greatest, keys[place]);
  if (least >= greatest) return;
  const int all_bits = 64 - __builtin_clzll(greatest - least), bits = std::min(all_bits, 32),
            dropped = all_bits - bits;
  const int digits = int(ceil_div(bits, count < 2048 ? 8 : kMostDigitBits)),
            digit_bits = int(ceil_div(bits, digits));
  const uint32_t mask = (1u << digit_bits) - 1;

  room.resize(2 * count);
  uint64_t *from = room.data(), *to = from + count;
  uint32_t starts[kMostDigits][1 << kMostDigitBits];
  for (int digit = 0; digit < kMostDigits; ++digit) std::fill_n(starts[digit], mask + 1, 0);
  for (int64_t i = 0; i < count; ++i) {
    const uint64_t high = (keys[places[i]] - least) >> dropped;
    from[i] = high << 32 | places[i];
    for (int digit = 0; digit < digits; ++digit) ++starts[digit][high >> digit * digit_bits & mask];
  }
  for (int digit = 0; digit < digits; ++digit, std::swap(from, to)) {
    std::exclusive_scan(starts[digit], starts[digit] + mask + 1, starts[digit], 0u);
    const int shift = 32 + digit * digit_bits;
    for (int64_t i = 0; i < count; ++i) to[starts[digit][from[i] >> shift & mask]++] = from[i];
    poll_interrupt(count);
  }
  for (int64_t i = 0; i < count; ++i) places[i] = uint32_t(from[i]);
  const auto is_less = [keys](uint32_t a, uint32_t b) { return keys[a] < keys[b]; };
  for (int64_t begin = 0, end = 1; dropped > 0 && begin < count; begin = end++) {
    while (end < count && from[end] >> 32 == from[begin] >> 32) ++end;
    uint32_t* const first = places.data() + begin;
    if (end - begin > 1 && !std::is_sorted(first, first + end - begin, is_less))
      std::sort(first, first + end - begin, is_less);
  }
}

}  // namespace pyacl::cpu::median
