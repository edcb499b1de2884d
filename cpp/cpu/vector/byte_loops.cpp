#include "cpu/simd/simd.h"
#include "cpu/targets.h"
#include "cpu/vector/cast.h"
#include "cpu/vector/colours.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// Forwards even in a mirrored row, as the next rows lie there.
constexpr int64_t kAhead = 2048;

void repeat_shuffle(const ByteShuffle& shuffle, const std::byte* source, std::byte* target, Repeats repeats) {
  const auto picks = load_as<Bytes16>(shuffle.picks), fills = load_as<Bytes16>(shuffle.fills);
  int64_t from = shuffle.source, to = shuffle.target;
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
