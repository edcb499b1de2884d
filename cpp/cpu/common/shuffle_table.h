// Gathers along rows of narrow pixels, by table. Nearest and floating-point scale share it.
//
// Each 16-byte group of an output vector is built in steps. A step takes one 16-byte window of the source
// row and hands each lane its next tap, if the window holds it. Halving a row of floats, two taps each:
//
//   lane takes       0 1   2 3   4 5   6 7
//   window 0..3      0     2     -     -       "-" is a zero
//   the same         1     3     -     -
//   window 4..7      -     -     4     6
//   the same         -     -     5     7
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/common/row_batch.h"
#include "cpu/simd/groups.h"

namespace pyacl::cpu::PYACL_TARGET {

constexpr int kShuffledRows = 4;  // share each load from the table

class ShuffleTable {
 public:
  // Some output pixels of a row. Their source row has `source_bytes` that may be read: a window at least.
  struct Segment {
    Range outputs;
    int64_t source_bytes;
  };

  // A pixel has `pixel_lanes` elements of `element_bytes`, each put in the low end of a lane of `lane_bytes`.
  // Output pixel `i` reads, in order, the source pixels indices[starts[i]] up to indices[starts[i + 1]],
  // or without `starts` just indices[i]. With `starts`, elements are reals, and windows are narrow or wide.
  struct Reads {
    int lane_bytes, element_bytes, pixel_lanes;
    const int32_t *starts, *indices;
    bool takes_any_reuse = false;
  };

  // For each vector, step and lane, `taps` gets the place in `indices` that is read, or kNoTap.
  static constexpr int32_t kNoTap = -1;
  ShuffleTable(const std::vector<Segment>& segments, Reads reads, std::vector<int32_t>* taps = nullptr);

  int loads() const { return loads_; }  // of windows, per vector
  int reuse() const { return reuse_; }  // how many steps take the same window: usually 1, or with `starts` 2
  bool is_wide() const { return kHasWideWindows && window_bytes_ > group_bytes_; }
  int64_t first_vector(int64_t segment) const { return first_vectors_[segment]; }
  const int32_t* windows(int64_t load) const { return &windows_[load * kGroups]; }
  Vec<uint8_t> picks(int64_t step) const { return picks_[step].bytes; }
  const Vec<uint8_t>* picks_from(int64_t step) const { return &picks_[step].bytes; }
  int64_t table_bytes() const { return int64_t(picks_.capacity() * sizeof(Picks) + windows_.capacity() * 4); }

  // A segment of `bytes` is whole vectors, the last of which is moved back to end with it.
  static int64_t vector_offset(int64_t vector, int64_t bytes) {
    return std::max<int64_t>(0, std::min(vector * kVectorBytes, bytes - kVectorBytes));
  }

  struct Unchanged {
    template <class V>
    PYACL_INLINE V operator()(V v) const {
      return v;
    }
  };

  // Writes a segment of `bytes` to each target of `rows`, a multiple of kShuffledRows. A vector begins as
  // start(vector), and each step turns it into add(so far, picked, step); both count from the start of the
  // table. Loads is loads() and Reuse is reuse(), or 0 for any. Each `Copies` rows in turn have the same
  // source. What is written is finish(the last step's result).
  template <int Loads, int Reuse, int Copies = 1, Windows Kind = Windows::groups, class From = float,
            class Start, class Add, class Finish = Unchanged>
  PYACL_NOINLINE void apply(int64_t segment, int64_t bytes, const RowBatch& rows, Start start, Add add,
                            Finish finish = {}) const {
    assert(rows.count % kShuffledRows == 0 && (Loads == 0 || Loads == loads_) &&
           (Reuse == 0 || Reuse == reuse_));
    constexpr int kSources = kShuffledRows / Copies;
    const int64_t loads = Loads ? Loads : loads_, reuse = Reuse ? Reuse : reuse_, last = bytes - kVectorBytes,
                  first = first_vectors_[segment];
    const Picks* const picks = picks_.data();
    for (int group = 0; group < rows.count; group += kShuffledRows) {
      const std::byte* sources[kSources];
      std::byte* targets[kShuffledRows];
      PYACL_UNROLL
      for (int row = 0; row < kShuffledRows; ++row) {
        sources[row / Copies] = rows.sources[group + row / Copies * Copies];
        targets[row] = rows.targets[group + row];
      }
      const int32_t* windows = this->windows(first * loads);
      int64_t step = first * loads * reuse;
      const auto compute = [&](int64_t vector, auto&& write) PYACL_INLINED {
        decltype(start(0)) results[kSources];
        PYACL_UNROLL
        for (auto& result : results) result = start(vector);
        const auto take = [&]() PYACL_INLINED {
          HeldWindow<Kind> held[kSources];
          const auto pick = [&](HeldWindow<Kind> window, int row, int64_t index) PYACL_INLINED {
            results[row] = add(results[row], window(picks[index].bytes), index);
          };
          PYACL_UNROLL
          for (int row = 0; row < kSources; ++row) {
            const auto window = HeldWindow<Kind>::template at<From>(sources[row], windows);
            if constexpr (Reuse == 0) held[row] = window;
            PYACL_UNROLL
            for (int again = 0; again < (Reuse ? Reuse : 1); ++again) pick(window, row, step + again);
          }
          windows += kGroups;
          const int64_t end = step + reuse;
          for (step += std::max(Reuse, 1); Reuse == 0 && step < end; ++step) {
            PYACL_UNROLL
            for (int row = 0; row < kSources; ++row) pick(held[row], row, step);
          }
        };
        take();  // apart, so that `add` can know the first step as it compiles
        PYACL_UNROLL
        for (int load = 1; load < Loads; ++load) take();
        for (int64_t load = 1; Loads == 0 && load < loads; ++load) take();
        PYACL_UNROLL
        for (int row = 0; row < kShuffledRows; ++row) write(targets[row], finish(results[row / Copies]));
      };
      int64_t vector = first;
      for (int64_t at = 0; at < last; at += kVectorBytes)
        compute(vector++, [&](std::byte* row, auto v) PYACL_INLINED { store(row + at, v); });
      compute(vector, [&](std::byte* row, auto v) PYACL_INLINED {
        __builtin_expect(last >= 0, true) ? store(row + last, v) : store_partial(row, v, bytes);
      });
    }
  }

 private:
  struct alignas(kVectorBytes) Picks {
    Vec<uint8_t> bytes;
  };

  class GroupReader;

  void choose_steps(const std::vector<Segment>& segments, Reads reads);
  bool fill(const std::vector<Segment>& segments, Reads reads, std::vector<int32_t>* taps);

  int loads_ = 1, reuse_ = 1, group_bytes_, window_bytes_ = kGroupBytes;
  std::vector<int64_t> first_vectors_;
  std::vector<Picks> picks_;
  std::vector<int32_t> windows_;
};

}  // namespace pyacl::cpu::PYACL_TARGET
