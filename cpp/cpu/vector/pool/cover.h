// How a loop covers a sweep: several independent vectors at a time, and all their taps.
#pragma once

#include <algorithm>

#include "cpu/geometry/pool/reduction.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// Where vectors lie, relative to the first: in lanes along a line, and in bytes of source and target.
template <int Count, int Lanes, int SourceSize, int TargetSize>
struct Adjacent {
  static constexpr int kCount = Count;

  PYACL_INLINE int64_t lane(int j) const { return j * Lanes; }
  PYACL_INLINE int64_t source(int j) const { return j * Lanes * SourceSize; }
  PYACL_INLINE int64_t target(int j) const { return j * Lanes * TargetSize; }
  PYACL_INLINE void prefetch(const std::byte* first, int64_t offset) const {
    prefetch_span<Count * Lanes * SourceSize>(first, offset);
  }
};

template <int SourceBytes>
struct Apart {
  static constexpr int kCount = 4;
  int64_t lanes[kCount], sources[kCount], targets[kCount];

  PYACL_INLINE int64_t lane(int j) const { return lanes[j]; }
  PYACL_INLINE int64_t source(int j) const { return sources[j]; }
  PYACL_INLINE int64_t target(int j) const { return targets[j]; }
  PYACL_INLINE void prefetch(const std::byte* first, int64_t offset) const {
    PYACL_UNROLL
    for (int j = 0; j < kCount; ++j) prefetch_span<SourceBytes>(first, offset + sources[j]);
  }
};

// The vectors that a loop takes at a time if each needs one register. Short ones need many to hide the loop.
constexpr int kMostAtOnce = kVectorBytes == 16 ? 8 : 4;

// Calls `body(source, target, lane, places)`: first along each line, `Most` and then four vectors at a time,
// then for what is left of four lines together.
//
//   line 0   a a a a b b b b  e f        (f overlaps e unless the length is a multiple of the lanes)
//   line 1   c c c c d d d d  e f
template <int Most, int Lanes, int SourceSize, int TargetSize, class Body>
PYACL_INLINE void cover(const pool::Sweep& sweep, const Body& body) {
  const int64_t length = sweep.length, lines = sweep.lines, last = length - Lanes;
  const int64_t source_step = sweep.source_step, target_step = sweep.target_step;
  const std::byte* const source = sweep.source;
  std::byte* const target = sweep.target;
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
      if constexpr (Most > 4) {
        if (longest < whole) {
          body(from + longest * SourceSize, to + longest * TargetSize, longest,
               Adjacent<4, Lanes, SourceSize, TargetSize>{});
        }
      }
      --left, from = moved_by(from, source_step), to = moved_by(to, target_step);
    }
    if (whole == length) return;
    const int64_t line = std::min(first, lines - group);
    const std::byte* const rest_from = source + line * source_step;
    std::byte* const rest_to = target + line * target_step;
    for (int64_t next = whole; next < length; next += rest_step) {
      const int64_t x = std::min(next, last);
      body(rest_from + x * SourceSize, rest_to + x * TargetSize, x, rest);
    }
  }
}

// The first `count` taps of a sweep, of which there is at least one.
template <bool Prefetches>
class TapList {
 public:
  PYACL_INLINE TapList(const pool::Sweep& sweep, int64_t count)
      : begin_(sweep.taps),
        last_(begin_ + std::max<int64_t>(count - 1, 0)),
        fresh_(Prefetches ? std::min(begin_ + count - sweep.fresh_taps, last_) : last_),
        ahead_(sweep.fresh_taps > 0 ? sweep.ahead : 0) {}

  // Calls `start(address)` for the last tap, which is fresh if any is, and `join(address)` for each other.
  template <class Places, class Start, class Join>
  PYACL_INLINE void visit(const std::byte* source, const Places& places, const Start& start,
                          const Join& join) const {
    const std::byte* const newest = in_register(source + *last_);
    if (Prefetches && (kVectorBytes == 16 || ahead_ != 0)) places.prefetch(newest, ahead_);
    start(newest);
    const int64_t* tap = begin_;
    for (; tap != fresh_; ++tap) join(in_register(source + *tap));
    for (; Prefetches && tap != last_; ++tap) {
      const std::byte* const address = in_register(source + *tap);
      places.prefetch(address, ahead_);
      join(address);
    }
  }

 private:
  const int64_t *begin_, *last_, *fresh_;
  int64_t ahead_;
};

}  // namespace pyacl::cpu::PYACL_TARGET
