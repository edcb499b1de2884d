// Gathers along rows of narrow pixels, by table. Nearest and floating-point scale share it.
//
// Each 16-byte group of an output vector is built in steps. A step loads one 16-byte window of the source
// row and hands each lane its next tap, if the window holds it. Halving a row of floats, two taps each:
//
//   lane takes       0 1   2 3   4 5   6 7
//   window 0..3      0     2     -     -       "-" is a zero
//   window 1..4      1     3     4     -
//   window 5..8      -     -     5     6
//   window 7..10     -     -     -     7
#pragma once

#include <algorithm>
#include <vector>

#include "core/tensor.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

constexpr int kGroupBytes = 16, kGroups = kVectorBytes / kGroupBytes;
constexpr int kShuffledRows = 4;  // share each load from the table

// Group `g` of the result is the 16 bytes at row + windows[g], looked up by group `g` of `picks`.
PYACL_INLINE Vec<uint8_t> gather_groups(const std::byte* row, const int32_t* windows, Vec<uint8_t> picks) {
#if defined(PYACL_TARGET_NEON)
  return lookup(load_as<Bytes16>(row + windows[0]), picks);
#else
  const auto window = [&](int group) PYACL_INLINED { return load_as<__m128i>(row + windows[group]); };
#if defined(PYACL_TARGET_AVX2)
  return as<uint8_t>(_mm256_shuffle_epi8(_mm256_set_m128i(window(1), window(0)), __m256i(picks)));
#else
  __m512i groups = _mm512_inserti32x4(_mm512_castsi128_si512(window(0)), window(1), 1);
  groups = _mm512_inserti32x4(_mm512_inserti32x4(groups, window(2), 2), window(3), 3);
  return as<uint8_t>(_mm512_shuffle_epi8(groups, __m512i(picks)));
#endif
#endif
}

class ShuffleTable {
 public:
  // Some output pixels of a row. Their source row has `source_bytes` that may be read: a group at least.
  struct Piece {
    Range outputs;
    int64_t source_bytes;
  };

  // A pixel has `pixel_lanes` elements of `element_bytes`, each put in the low end of a lane of `lane_bytes`.
  // Output pixel `i` reads, in order,
  // the source pixels indices[starts[i]] up to indices[starts[i + 1]], or without `starts` just indices[i].
  struct Reads {
    int lane_bytes, element_bytes, pixel_lanes;
    const int32_t *starts, *indices;
  };

  // For each vector, step and lane, `taps` gets the place in `indices` that is read, or kNoTap.
  static constexpr int32_t kNoTap = -1;
  ShuffleTable(const std::vector<Piece>& pieces, Reads reads, std::vector<int32_t>* taps = nullptr);

  int steps() const { return steps_; }
  int64_t first_vector(int64_t piece) const { return first_vectors_[piece]; }
  int64_t table_bytes() const { return int64_t(picks_.capacity() * sizeof(Picks) + windows_.capacity() * 4); }

  // A piece of `bytes` is whole vectors, the last of which is moved back to end with it.
  static int64_t vector_offset(int64_t vector, int64_t bytes) {
    return std::max<int64_t>(0, std::min(vector * kVectorBytes, bytes - kVectorBytes));
  }

  // Writes a piece of `bytes` to each of `targets`. A vector begins as start(vector), and each step turns it
  // into add(so far, gathered, step); both count from the start of the table. Steps is steps(), or 0 for any.
  template <int Steps, class Start, class Add>
  PYACL_INLINE void apply(int64_t piece, int64_t bytes, const std::byte* const* sources,
                          std::byte* const* targets, Start start, Add add) const {
    const int64_t steps = Steps ? Steps : steps_;
    const Picks* const picks = picks_.data();
    const int32_t* const all_windows = windows_.data();
    const std::byte* rows[kShuffledRows];
    std::memcpy(rows, sources, sizeof rows);
    const auto compute = [&](int64_t vector, auto&& write) PYACL_INLINED {
      decltype(start(0)) results[kShuffledRows];
      PYACL_UNROLL
      for (auto& result : results) result = start(vector);
      const auto take = [&](int64_t step) PYACL_INLINED {
        PYACL_UNROLL
        for (int row = 0; row < kShuffledRows; ++row)
          results[row] = add(results[row],
                             gather_groups(rows[row], all_windows + step * kGroups, picks[step].bytes), step);
      };
      take(vector * steps);
      for (int64_t step = 1; step < steps; ++step) take(vector * steps + step);
      PYACL_UNROLL
      for (int row = 0; row < kShuffledRows; ++row) write(targets[row], results[row]);
    };
    int64_t vector = first_vectors_[piece];
    const int64_t last = bytes - kVectorBytes;
    if (last < 0)
      return compute(vector, [&](std::byte* row, auto v) PYACL_INLINED { store_partial(row, v, bytes); });
    for (int64_t offset = 0; offset < bytes; offset += kVectorBytes)
      compute(vector++,
              [at = std::min(offset, last)](std::byte* row, auto v) PYACL_INLINED { store(row + at, v); });
  }

  // Gathers one vector from any number of rows, where each lane has a single tap.
  template <int Steps>
  class Gatherer {
   public:
    Gatherer(const ShuffleTable& table, int64_t vector)
        : table_(table), first_(vector * table.steps_), picks_(table.picks_[first_].bytes) {
      std::memcpy(windows_, &table.windows_[first_ * kGroups], sizeof windows_);
    }

    PYACL_INLINE Vec<uint8_t> operator()(const std::byte* row) const {
      Vec<uint8_t> result = gather_groups(row, windows_, picks_);
      for (int64_t step = first_ + 1; step < first_ + (Steps ? Steps : table_.steps_); ++step)
        result |= gather_groups(row, &table_.windows_[step * kGroups], table_.picks_[step].bytes);
      return result;
    }

   private:
    const ShuffleTable& table_;
    int64_t first_;
    Vec<uint8_t> picks_;
    int32_t windows_[kGroups];
  };

 private:
  struct alignas(kVectorBytes) Picks {
    Vec<uint8_t> bytes;
  };

  // Returns how many steps the group needs. With more than steps(), its entries are of no use.
  int add_group(const Piece& piece, Reads reads, int64_t first_lane, int64_t group,
                std::vector<int32_t>* taps);
  bool fill(const std::vector<Piece>& pieces, Reads reads, std::vector<int32_t>* taps);

  int steps_ = 1;
  std::vector<int64_t> first_vectors_;
  std::vector<Picks> picks_;
  std::vector<int32_t> windows_;
};

}  // namespace pyacl::cpu::PYACL_TARGET
