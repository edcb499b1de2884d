#include "cpu/common/cast.h"
#include "cpu/common/shuffle_table.h"
#include "cpu/kernels.h"
#include "cpu/pool/reductions/requantize.h"
#include "cpu/preprocess/colours.h"
#include "cpu/simd/simd.h"
#include "cpu/wrappers/alpha.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// Forwards even in a mirrored row, as the next rows lie there.
constexpr int64_t kAhead = tuning::kPrefetchFar;

// A vector's worth of repeats at a time, where their steps are whole 32-bit lanes. Returns how many it did,
// which leaves enough for their loads and stores to cover what it reads and writes beyond its own.
int64_t repeat_widely(const ByteShuffle<16>& shuffle, const std::byte* source, std::byte* target,
                      Lines repeats) {
  const int64_t from = repeats.source_step, to = repeats.target_step;
  const auto is_lanes = [](int64_t step) { return step > 0 && step <= 16 && step % 4 == 0; };
  if (kGroups != 2 || repeats.count < 32 || !is_lanes(std::abs(from)) || !is_lanes(to)) return 0;
  const int64_t first = from < 0 ? 16 - kVectorBytes : 0;
  Vec<int32_t> spread{}, gather{};
  Vec<uint8_t> picks, fills;
  for (int group = 0; group < kGroups; ++group) {
    std::memcpy(reinterpret_cast<std::byte*>(&picks) + 16 * group, shuffle.picks, 16);
    std::memcpy(reinterpret_cast<std::byte*>(&fills) + 16 * group, shuffle.fills, 16);
    for (int i = 0; i < 4; ++i) {
      spread[4 * group + i] = int32_t((group * from - first) / 4 + i);
      gather[group * to / 4 + i] = 4 * group + i;
    }
  }
  const int64_t steps = (repeats.count - kVectorBytes / 4) / kGroups;
  source += shuffle.source + first;
  target += shuffle.target;
  for (int64_t i = 0; i < steps; ++i, source += kGroups * from, target += kGroups * to) {
    prefetch_nearest(source, kAhead);
    store(target,
          permute(lookup_groups(permute(load_as<Vec<uint8_t>>(source), spread), picks) | fills, gather));
  }
  return steps * kGroups;
}

void repeat_shuffle(const ByteShuffle<16>& shuffle, const std::byte* source, std::byte* target,
                    Lines repeats) {
  const auto picks = load_as<Bytes16>(shuffle.picks), fills = load_as<Bytes16>(shuffle.fills);
  const int64_t done = repeat_widely(shuffle, source, target, repeats);
  int64_t from = shuffle.source + done * repeats.source_step,
          to = shuffle.target + done * repeats.target_step;
  repeats.count -= done;
  const auto step = [&]() PYACL_INLINED {
    store(target + to, lookup(load_as<Bytes16>(source + from), picks) | fills);
    from += repeats.source_step;
    to += repeats.target_step;
  };
  for (int64_t fours = repeats.count / 4; fours > 0; --fours) {
    prefetch_nearest(source, from + kAhead);
    step(), step(), step(), step();
  }
  for (int64_t left = repeats.count % 4; left > 0; --left) step();
}

void shuffle_bytes(const ByteShuffle<16>* begin, const ByteShuffle<16>* end, const std::byte* source,
                   std::byte* target, Lines repeats) {
  if (end - begin == 1) return repeat_shuffle(*begin, source, target, repeats);
  for (int64_t i = 0; i < repeats.count; ++i) {
    const std::byte* from = source + i * repeats.source_step;
    std::byte* to = target + i * repeats.target_step;
    prefetch_nearest(from, kAhead);
#pragma GCC unroll 2
    for (const ByteShuffle<16>* step = begin; step != end; ++step) {
      store(to + step->target, lookup(load_as<Bytes16>(from + step->source), load_as<Bytes16>(step->picks)) |
                                   load_as<Bytes16>(step->fills));
    }
  }
}

#ifdef PYACL_TARGET_AVX512
// A shuffle stays in registers for some repeats, whose bytes the next shuffle then finds in the nearest
// cache.
void shuffle_vectors(const ByteShuffle<64>* begin, const ByteShuffle<64>* end, const std::byte* source,
                     std::byte* target, Lines repeats) {
  const int64_t batch = end - begin == 1 ? repeats.count : 8;
  const int64_t ahead = end - begin == 1 ? kAhead : std::max(kAhead, batch * repeats.source_step);
  for (int64_t first = 0; first < repeats.count; first += batch) {
    const int64_t count = std::min(batch, repeats.count - first);
    for (const ByteShuffle<64>* step = begin; step != end; ++step) {
      const VectorPicks picks(load(step->picks));
      const Vec<uint8_t> fills = load(step->fills);
      const int64_t length = step->length;
      const std::byte* from = source + first * repeats.source_step + step->source;
      std::byte* to = target + first * repeats.target_step + step->target;
      for (int64_t i = 0; i < count; ++i) {
        prefetch_nearest(from, ahead);
        store_partial(to, picks(loaded_once(load_as<Vec<uint8_t>>(from))) | fills, length);
        from = moved_by(from, repeats.source_step), to = moved_by(to, repeats.target_step);
      }
    }
  }
}
constexpr ShuffleLoop<64> kShuffleVectors = shuffle_vectors;
#else
constexpr ShuffleLoop<64> kShuffleVectors = nullptr;
#endif

// Transposes a square in each group of the vectors. Zipping the upper half of the rows into the lower half,
// log2(side) times, does that. Row i is `read(i)`, and goes to `write(i, row)`.
template <class V, class Read, class Write>
PYACL_INLINE void transpose_groups(const Read& read, const Write& write) {
  constexpr int side = kGroupBytes / sizeof(Lane<V>), half = side / 2;
  // The halves go apart until the last round, so that bytes need no more than 16 registers.
  V halves[2][half];
  PYACL_UNROLL
  for (int part = 0; part < 2; ++part) {
    PYACL_UNROLL
    for (int i = 0; i < half; ++i) halves[part][i] = V(read(part * half + i));
    riffle<__builtin_ctz(half)>(halves[part]);
  }
  PYACL_UNROLL
  for (int i = 0; i < half; ++i) {
    write(2 * i, zip_groups<0>(as<int64_t>(halves[0][i]), as<int64_t>(halves[1][i])));
    write(2 * i + 1, zip_groups<1>(as<int64_t>(halves[0][i]), as<int64_t>(halves[1][i])));
  }
}

// `Down` squares lie below each other in a vector's groups, or `Across` beside each other. The last of each
// side overlap those before.
template <class T, int Down, int Across>
void transpose_squares(const std::byte* source, std::byte* target, Lines rows, int64_t columns,
                       const std::byte* upcoming) {
  constexpr int side = kGroupBytes / sizeof(T), bytes = Down * Across * kGroupBytes;
  using V = Vec<T, Down * Across * side>;
  const int64_t down = rows.source_step, across = rows.target_step;
  for (int64_t next_column = 0; next_column < columns; next_column += Across * side) {
    const int64_t column = std::min(next_column, columns - Across * side);
    for (int64_t next_row = 0; next_row < rows.count; next_row += Down * side) {
      const int64_t row = std::min(next_row, rows.count - Down * side);
      const std::byte* const from = source + row * down + column * int64_t{sizeof(T)};
      std::byte* const to = target + column * across + row * int64_t{sizeof(T)};
      if (upcoming) {
        prefetch_span<side * bytes>(upcoming, 0);
        upcoming = moved_by(upcoming, side * bytes);
      }
      transpose_groups<V>(
          [&](int i) PYACL_INLINED {
            if constexpr (Down == 1) return load_as<V>(from + i * down);
            if constexpr (Down > 1)
              return load_groups([&](int group) PYACL_INLINED { return from + (group * side + i) * down; });
          },
          [&](int i, auto v) PYACL_INLINED {
            if constexpr (Across == 1) store(to + i * across, v);
            if constexpr (Across > 1)
              store_groups([&](int group) PYACL_INLINED { return to + (group * side + i) * across; },
                           as<uint8_t>(v));
          });
    }
  }
}

void transpose_items(int item_size, const std::byte* source, std::byte* target, Lines rows, int64_t columns,
                     const std::byte* upcoming) {
  assert(std::min(rows.count, columns) * item_size >= kGroupBytes);
  // The share of vectors' lanes that a side of so many items fills.
  const auto filled = [=](int64_t items) {
    const int64_t bytes = items * item_size;
    return bytes < kVectorBytes ? 0 : double(bytes) / double(round_up(bytes, kVectorBytes));
  };
  with_bits(item_size, [&](auto tag) {
    using T = typename decltype(tag)::type;
    const auto loop = filled(rows.count) > 0.7 * filled(columns) ? transpose_squares<T, kGroups, 1>
                      : filled(columns) > 0                      ? transpose_squares<T, 1, kGroups>
                                                                 : transpose_squares<T, 1, 1>;
    loop(source, target, rows, columns, upcoming);
  });
}

// Each group of a vector takes a block. The last blocks overlap those before. `Ways` is 0 for any number.
template <int Ways>
void interleave_blocks(const Interleaving& how, const std::byte* source, std::byte* target, int64_t count) {
  const int ways = Ways ? Ways : how.ways;
  const int64_t block = how.block_items;
  const Interleaving::Side from = how.source, to = how.target;
  for (int64_t first = 0; first < count; first += kGroups * block) {
    const auto item = [&](int group) PYACL_INLINED { return std::min(first + group * block, count - block); };
    Vec<uint8_t> windows[Ways ? Ways : 15];
    for (int i = 0; i < ways; ++i) {
      windows[i] = as<uint8_t>(load_groups([&](int group) PYACL_INLINED {
        return source + item(group) * from.item_step + i * from.window_step;
      }));
    }
    for (int j = 0; j < ways; ++j) {
      Vec<uint8_t> bytes{};
#pragma GCC unroll 4
      for (int i = 0; i < ways; ++i)
        bytes |= lookup_groups(windows[i], load_repeated(how.picks[j * ways + i]));
      store_groups([&](int group)
                       PYACL_INLINED { return target + item(group) * to.item_step + j * to.window_step; },
                   bytes);
    }
  }
}

void interleave(const Interleaving& how, const std::byte* source, std::byte* target, int64_t count) {
  assert(count >= how.block_items && how.ways >= 2 && how.ways <= 15);
  constexpr decltype(&interleave) few[] = {interleave_blocks<2>, interleave_blocks<3>, interleave_blocks<4>};
  (how.ways <= 4 ? few[how.ways - 2] : interleave_blocks<0>)(how, source, target, count);
}

template <class Key>
int64_t clip_keys(const Clip& clip, std::byte* results, int64_t count) {
  using V = Vec<Key>;
  using Bits = std::make_unsigned_t<Key>;
  if (count < kLanes<Key>) return 0;
  const V flip = splat(Key(clip.flip)), magnitude = splat(Key(clip.magnitude)),
          infinity = splat(Key(clip.infinity));
  const V low = splat(Key(clip.key(clip.low))), high = splat(Key(clip.key(clip.high)));
  const BitPatterns marked = clip.marked;
  const bool has_marker = clip.has_marker;
  const auto keyed = [&](V bits) PYACL_INLINED { return bits ^ flip ^ ((bits < 0) & magnitude); };
  for (int64_t next = 0; next < count; next += kLanes<Key>) {
    std::byte* const place = results + std::min(next, count - kLanes<Key>) * sizeof(Key);
    const V bits = load_as<V>(place);
    V stays = (bits & magnitude) > infinity;
    if (has_marker)
      stays |= V((as<Bits>(bits) & Bits(marked.mask)) - Bits(marked.first) <= Bits(marked.span));
    store(place, stays ? bits : keyed(min(max(keyed(bits), low), high)));
  }
  return count;
}

int64_t clip_results(const Clip& clip, std::byte* results, int64_t count) {
  return with_bits(clip.dtype, [&](auto tag) {
    return clip_keys<std::make_signed_t<typename decltype(tag)::type>>(clip, results, count);
  });
}

}  // namespace

ByteLoops byte_loops() {
  return {shuffle_bytes, kShuffleVectors, transpose_items, interleave,   cast,
          yuv_loop,      weigh_by_alpha,  weigh_reals,     clip_results, requantize_picked};
}

}  // namespace pyacl::cpu::PYACL_TARGET
