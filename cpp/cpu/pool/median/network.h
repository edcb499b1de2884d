// The two middle keys of each lane, among vectors of them: those at `count / 2` and before it, once sorted.
#pragma once

#include <array>

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::median {

// The lesser key goes to `low`.
struct Exchange {
  int low, high;
};

// Batcher's merge exchange, which sorts any number of keys.
template <class Body>
constexpr void for_each_exchange(int keys, const Body& body) {
  int top = 1;
  while (2 * top < keys) top *= 2;
  for (int bit = top; bit > 0; bit /= 2) {
    for (int round = top, wanted = 0, gap = bit; round >= bit; gap = round - bit, round /= 2, wanted = bit) {
      for (int i = 0; i + gap < keys; ++i)
        if ((i & bit) == wanted) body(Exchange{i, i + gap});
    }
  }
}

template <int Keys>
constexpr auto all_exchanges() {
  constexpr int count = [] {
    int found = 0;
    for_each_exchange(Keys, [&](Exchange) { ++found; });
    return found;
  }();
  std::array<Exchange, count> exchanges{};
  int next = 0;
  for_each_exchange(Keys, [&](Exchange exchange) { exchanges[next++] = exchange; });
  return exchanges;
}

template <class V>
PYACL_INLINE int order(V& low, V& high) {
  const V least = min(low, high);
  high = max(low, high), low = least;
  return 0;
}

template <int Count, class V, size_t... I>
PYACL_INLINE void sort_in_registers(V* keys, std::index_sequence<I...>) {
  constexpr auto exchanges = all_exchanges<Count>();
  [[maybe_unused]] const int steps[] = {order(keys[exchanges[I].low], keys[exchanges[I].high])...};
}

template <class V, size_t Count>
PYACL_INLINE std::array<V, Count> sorted(std::array<V, Count> keys) {
  sort_in_registers<Count>(keys.data(), std::make_index_sequence<all_exchanges<Count>().size()>{});
  return keys;
}

template <size_t Phase, class V, size_t Count>
PYACL_INLINE auto alternate(const std::array<V, Count>& keys) {
  std::array<V, (Count + 1 - Phase) / 2> some{};
  PYACL_UNROLL
  for (size_t i = Phase; i < Count; i += 2) some[i / 2] = keys[i];
  return some;
}

// Batcher's odd-even merge of two sorted lists.
template <class V, size_t A, size_t B>
PYACL_INLINE std::array<V, A + B> merged(const std::array<V, A>& a, const std::array<V, B>& b) {
  if constexpr (A == 0) {
    return b;
  } else if constexpr (B == 0) {
    return a;
  } else if constexpr (A + B == 2) {
    return {min(a[0], b[0]), max(a[0], b[0])};
  } else {
    const auto evens = merged(alternate<0>(a), alternate<0>(b));
    const auto odds = merged(alternate<1>(a), alternate<1>(b));
    std::array<V, A + B> all{evens[0]};
    all.back() = evens.size() > odds.size() ? evens.back() : odds.back();
    PYACL_UNROLL
    for (size_t i = 0; i < (A + B - 1) / 2; ++i)
      all[2 * i + 1] = min(odds[i], evens[i + 1]), all[2 * i + 2] = max(odds[i], evens[i + 1]);
    return all;
  }
}

template <class Key>
struct Middles {
  Vec<Key> before, middle;
};

// The vectors lie at those offsets from `first`.
template <class Key>
using FindMiddles = void (*)(const Key* first, const int64_t* offsets, int64_t count, Middles<Key>& found);

template <int Count, class Key>
PYACL_INLINE std::array<Vec<Key>, Count> sorted_at(const Key* first, const int64_t* offsets) {
  std::array<Vec<Key>, Count> keys;
#pragma GCC unroll 32
  for (int i = 0; i < Count; ++i) keys[i] = loaded_once(load(first + offsets[i]));
  sort_in_registers<Count>(keys.data(), std::make_index_sequence<all_exchanges<Count>().size()>{});
  return keys;
}

// The compiler drops the exchanges that neither depends on.
template <class Key, int Count, bool NeedsBefore = true>
void sorted_middles(const Key* first, const int64_t* offsets, int64_t, Middles<Key>& found) {
  const auto keys = sorted_at<Count>(first, offsets);
  found = {keys[Count / 2 - NeedsBefore], keys[Count / 2]};
}

// For twice as many keys as registers hold. Each half is sorted, and one is laid backwards along the other:
// the lesser of each pair then make up the lower half of all.
template <class Key, int Half>
void middles_of_halves(const Key* first, const int64_t* offsets, int64_t, Middles<Key>& found) {
  Vec<Key> halves[2][Half];
#pragma GCC unroll 1
  for (int half = 0; half < 2; ++half) {
    const auto keys = sorted_at<Half>(first, offsets + half * Half);
#pragma GCC unroll 32
    for (int i = 0; i < Half; ++i) halves[half][i] = keys[i];
  }
  Vec<Key> before = halves[0][0], middle = halves[1][Half - 1];
  order(before, middle);
  for (int i = 1; i < Half; ++i) {
    Vec<Key> low = halves[0][i], high = halves[1][Half - 1 - i];
    order(low, high);
    before = max(before, low), middle = min(middle, high);
  }
  found = {before, middle};
}

// For more keys than registers hold: a bisection for a pivot with half of them under it. A lane counts those
// past it, which are never all, so bytes serve 256 keys.
template <class Key>
void bisected_middles(const Key* first, const int64_t* offsets, int64_t count, Middles<Key>& found) {
  using V = Vec<Key>;
  using Counts = Vec<std::make_unsigned_t<Key>>;
  const auto key = [&](int64_t i) PYACL_INLINED { return load(first + offsets[i]); };
  V low = key(0), high = low;
  for (int64_t i = 1; i < count; ++i) low = min(low, key(i)), high = max(high, key(i));
  const V least = low, greatest = high;
  const Counts most_above = splat(Lane<Counts>(count - count / 2));
  Counts above{};  // the keys past `high`
  while (any((low < high) & (above != most_above))) {
    const V pivot = V(Counts(low) + ((Counts(high) - Counts(low)) >> 1));
    Counts parts[4] = {};
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
      PYACL_UNROLL
      for (int j = 0; j < 4; ++j) parts[j] = key(i + j) > pivot ? parts[j] + 1 : parts[j];
    }
    for (; i < count; ++i) parts[0] -= Counts(key(i) > pivot);
    const Counts past = parts[0] + parts[1] + parts[2] + parts[3];
    const auto is_enough = past <= most_above;
    high = is_enough ? pivot : high, above = is_enough ? past : above,
    low = is_enough ? low : V(Counts(pivot) + 1);
  }
  V last = least, next = greatest;
  for (int64_t i = 0; i < count; ++i) {
    const V keys = key(i);
    last = keys <= high ? max(last, keys) : last, next = keys > high ? min(next, keys) : next;
  }
  found = {last, above == most_above ? next : last};
}

}  // namespace pyacl::cpu::PYACL_TARGET::median
