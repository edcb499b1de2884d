#include "cpu/simd/simd.h"
#include "cpu/targets.h"
#include "cpu/common/cast.h"
#include "cpu/preprocess/colours.h"
#include "cpu/common/shuffle_table.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// Forwards even in a mirrored row, as the next rows lie there.
constexpr int64_t kAhead = 2048;

// A vector's worth of repeats at a time, where their steps are whole 32-bit lanes. Returns how many it did,
// which leaves enough for their loads and stores to cover what it reads and writes beyond its own.
int64_t repeat_widely(const ByteShuffle& shuffle, const std::byte* source, std::byte* target,
                      Repeats repeats) {
  const int64_t from = repeats.source_step, to = repeats.target_step;
  const auto is_lanes = [](int64_t step) { return step > 0 && step <= 16 && step % 4 == 0; };
  if (kGroups == 1 || repeats.count < 32 || !is_lanes(std::abs(from)) || !is_lanes(to)) return 0;
  const int64_t first = from < 0 ? 16 - kVectorBytes : 0;
  Vec<int32_t> spread{}, gather{};
  Vec<uint8_t> picks, fills;
  for (int group = 0; group < kGroups; ++group) {
    std::memcpy(reinterpret_cast<std::byte*>(&picks) + 16 * group, shuffle.picks, 16);
    std::memcpy(reinterpret_cast<std::byte*>(&fills) + 16 * group, shuffle.fills, 16);
    for (int i = 0; i < 4; ++i)
      spread[4 * group + i] = int32_t((group * from - first) / 4 + i),
                         gather[group * to / 4 + i] = 4 * group + i;
  }
  const int64_t steps = (repeats.count - kVectorBytes / 4) / kGroups;
  source += shuffle.source + first, target += shuffle.target;
  for (int64_t i = 0; i < steps; ++i, source += kGroups * from, target += kGroups * to) {
    prefetch(source, kAhead);
    store(target,
          permute(lookup_groups(permute(load_as<Vec<uint8_t>>(source), spread), picks) | fills, gather));
  }
  return steps * kGroups;
}

void repeat_shuffle(const ByteShuffle& shuffle, const std::byte* source, std::byte* target, Repeats repeats) {
  const auto picks = load_as<Bytes16>(shuffle.picks), fills = load_as<Bytes16>(shuffle.fills);
  const int64_t done = repeat_widely(shuffle, source, target, repeats);
  int64_t from = shuffle.source + done * repeats.source_step,
          to = shuffle.target + done * repeats.target_step;
  repeats.count -= done;
  const auto step = [&]() PYACL_INLINED {
    store(target + to, lookup(load_as<Bytes16>(source + from), picks) | fills);
    from += repeats.source_step, to += repeats.target_step;
  };
  for (int64_t fours = repeats.count / 4; fours > 0; --fours) {
    prefetch(source, from + kAhead);
    step(), step(), step(), step();
  }
  for (int64_t left = repeats.count % 4; left > 0; --left) step();
}

void shuffle_bytes(const ByteShuffle* begin, const ByteShuffle* end, const std::byte* source,
                   std::byte* target, Repeats repeats) {
  if (end - begin == 1) return repeat_shuffle(*begin, source, target, repeats);
  for (int64_t i = 0; i < repeats.count; ++i) {
    const std::byte* from = source + i * repeats.source_step;
    std::byte* to = target + i * repeats.target_step;
    prefetch(from, kAhead);
#pragma GCC unroll 2
    for (const ByteShuffle* step = begin; step != end; ++step) {
      store(to + step->target, lookup(load_as<Bytes16>(from + step->source), load_as<Bytes16>(step->picks)) |
                                   load_as<Bytes16>(step->fills));
    }
  }
}

// Zipping the upper half of the rows into the lower half, log2(side) times, transposes them.
template <class T>
void transpose_squares(const std::byte* source, std::byte* target, Repeats rows, int64_t squares) {
  constexpr int side = 16 / sizeof(T);
  using Row = Vec<T, side>;
  for (int64_t square = 0; square < squares; ++square) {
    Row held[side], zipped[side];
    PYACL_UNROLL
    for (int i = 0; i < side; ++i) held[i] = load_as<Row>(source + (square * side + i) * rows.source_step);
    PYACL_UNROLL
    for (int done = 1; done < side; done *= 2) {
      PYACL_UNROLL
      for (int i = 0; i < side / 2; ++i) {
        zipped[2 * i] = zip<0>(held[i], held[i + side / 2]);
        zipped[2 * i + 1] = zip<1>(held[i], held[i + side / 2]);
      }
      PYACL_UNROLL
      for (int i = 0; i < side; ++i) held[i] = zipped[i];
    }
    PYACL_UNROLL
    for (int i = 0; i < side; ++i) store(target + square * 16 + i * rows.target_step, held[i]);
  }
}

void transpose_items(int item_size, const std::byte* source, std::byte* target, Repeats rows,
                     int64_t squares) {
  with_bits(item_size, [&](auto tag) {
    transpose_squares<typename decltype(tag)::type>(source, target, rows, squares);
  });
}

}  // namespace

ByteLoops byte_loops() { return {shuffle_bytes, transpose_items, cast, yuv_loop, weigh_by_alpha}; }

}  // namespace pyacl::cpu::PYACL_TARGET
