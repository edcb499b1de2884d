// How a loop covers its lines: several independent vectors at a time, and all their taps.
#pragma once

#include <algorithm>

#include "cpu/pool/reduction.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// Where vectors lie, relative to the first: in lanes along a line, and in bytes of source and target.
template <int Count, int Lanes, int SourceSize, int TargetSize>
struct Adjacent {
  static constexpr int kCount = Count;
  static constexpr bool starts_line = true;

  PYACL_INLINE int64_t lane(int j) const { return j * Lanes; }
  PYACL_INLINE const std::byte* source(const std::byte* first, int j) const {
    return in_register(first) + j * Lanes * SourceSize;
  }
  PYACL_INLINE int64_t target(int j) const { return j * Lanes * TargetSize; }
  PYACL_INLINE void prefetch(const std::byte* first, int64_t offset) const {
    prefetch_span<Count * Lanes * SourceSize>(in_register(first), offset);
  }
};

template <int SourceBytes>
struct Apart {
  static constexpr int kCount = 4;
  int64_t lanes[kCount], sources[kCount], targets[kCount];
  bool starts_line;  // a cache line, counted from the start of the line: only then is it worth a prefetch

  PYACL_INLINE int64_t lane(int j) const { return lanes[j]; }
  PYACL_INLINE const std::byte* source(const std::byte* first, int j) const {
    return in_register(first + sources[j]);
  }
  PYACL_INLINE int64_t target(int j) const { return targets[j]; }
  PYACL_INLINE void prefetch(const std::byte* first, int64_t offset) const {
    PYACL_UNROLL
    for (int j = 0; j < kCount; ++j) prefetch_span<SourceBytes>(source(first, j), offset);
  }
};

// The vectors that a loop takes at a time if each needs one register. Short ones need many to hide the loop.
constexpr int kMostAtOnce = kVectorBytes == 64 ? 4 : 8;

// Calls `body(source, target, lane, places)`: first along each line, `Most` and then down to four vectors at
// a time, then for what is left of four lines together.
//
//   line 0   a a a a b b b b  e f        (f overlaps e unless the length is a multiple of the lanes)
//   line 1   c c c c d d d d  e f
template <int Most, int Lanes, int SourceSize, int TargetSize, class Body>
PYACL_INLINE void cover(const pool::LoopArgs& args, const Body& body) {
  assert(args.length >= Lanes && args.lines > 0);
  const int64_t length = args.length, lines = args.lines, last = length - Lanes;
  const int64_t source_step = args.source_step, target_step = args.target_step;
  const std::byte* const source = args.source;
  std::byte* const target = args.target;
  const int64_t whole = length & -int64_t{4 * Lanes}, longest = length & -int64_t{Most * Lanes};
  const bool crosses = lines >= 4;
  const int64_t group = whole == length ? lines : crosses ? 4 : 1, rest_step = crosses ? Lanes : 4 * Lanes;

  Apart<Lanes * SourceSize> rest{};
  PYACL_UNROLL
  for (int j = 1; j < 4; ++j) {
    rest.lanes[j] = crosses ? 0 : std::clamp<int64_t>(last - whole, 0, j * Lanes);
    rest.sources[j] = crosses ? j * source_step : rest.lanes[j] * SourceSize;
    rest.targets[j] = crosses ? j * target_step : rest.lanes[j] * TargetSize;
  }

  const std::byte* from = source;
  std::byte* to = target;
  for (int64_t first = 0; first < lines; first += group) {
    for (int64_t left = whole > 0 ? std::min(group, lines - first) : 0; left > 0;) {
      for (int64_t x = 0; x < longest; x += Most * Lanes)
        body(from + x * SourceSize, to + x * TargetSize, x, Adjacent<Most, Lanes, SourceSize, TargetSize>{});
      if constexpr (Most > 8) {
        if (whole & 8 * Lanes) {
          body(from + longest * SourceSize, to + longest * TargetSize, longest,
               Adjacent<8, Lanes, SourceSize, TargetSize>{});
        }
      }
      if constexpr (Most > 4) {
        if (const int64_t x = whole - 4 * Lanes; whole & 4 * Lanes)
          body(from + x * SourceSize, to + x * TargetSize, x, Adjacent<4, Lanes, SourceSize, TargetSize>{});
      }
      --left;
      from = moved_by(from, source_step);
      to = moved_by(to, target_step);
    }
    if (whole == length) return;
    const int64_t line = std::min(first, lines - group);
    const std::byte* const rest_from = source + line * source_step;
    std::byte* const rest_to = target + line * target_step;
    for (int64_t next = whole; next < length; next += rest_step) {
      const int64_t x = std::min(next, last);
      rest.starts_line = !crosses || x * SourceSize % 64 == 0;
      body(rest_from + x * SourceSize, rest_to + x * TargetSize, x, rest);
    }
  }
}

// The first `count` taps of a loop.
template <bool Prefetches>
class TapList {
 public:
  PYACL_INLINE TapList(const pool::LoopArgs& args, int64_t count)
      : begin_(args.taps),
        end_(begin_ + count),
        fresh_(end_ - (Prefetches ? args.fresh_taps : 0)),
        ahead_(args.ahead) {}

  // Calls `join(address, starts)` for each tap. The totals must be neutral before, and with `starts` they may
  // be replaced instead. There must be a tap.
  template <class Places, class Join>
  PYACL_INLINE void visit(const std::byte* source, const Places& places, const Join& join) const {
    const int64_t* const fresh = Prefetches && places.starts_line ? fresh_ : end_;
    if constexpr (kIsNeon) {
      if (Prefetches && fresh == begin_) places.prefetch(source + *begin_, ahead_);
      join(source + *begin_, true);
      const int64_t* tap = begin_ + 1;
      for (; tap < fresh; ++tap) join(source + *tap, false);
      for (; Prefetches && tap != end_; ++tap) {
        places.prefetch(source + *tap, ahead_);
        join(source + *tap, false);
      }
    } else {
      // x86 has instructions to spare, and gains from asking for all the lines before it waits for any.
      for (const int64_t* tap = fresh; tap != end_; ++tap) places.prefetch(source + *tap, ahead_);
      for (const int64_t* tap = begin_; tap != end_; ++tap) join(source + *tap, false);
    }
  }

 private:
  const int64_t *begin_, *end_, *fresh_;
  int64_t ahead_;
};

}  // namespace pyacl::cpu::PYACL_TARGET
