// Enlarging narrow pixels with two taps along both rows and columns, with nothing stored in between.
//
// It walks down a band of rows, a cache line wide. Those columns' taps, and the last two source rows
// weighed by them, stay in registers.
#pragma once

#include "cpu/scale/real/narrow_pixels.h"

namespace pyacl::cpu::PYACL_TARGET::real {

template <class Real>
class Bilinear {
 public:
  static bool takes(const ShuffleTable& table);

  // It must take the table of `shuffler`, which must outlive it.
  Bilinear(const ScalePlan& plan, const SparseTaps<Real>& row_taps, const RowShuffler<Real>& shuffler,
           bool is_first);

  // `shape` is that of the target, which has the plan's dtype and rows of a vector or more. The source holds
  // `Real`, or for the first stage the plan's dtype.
  void run(Range rows, int64_t column_segment, const View& source, const View& target, const Tensor& shape,
           Flatness flatness) const;

  int64_t table_bytes() const { return int64_t(rows_.capacity() * sizeof(Row)); }

 private:
  struct Row {
    int32_t sources[2];  // the same twice for a single tap
    Real weights[2];
    int32_t fresh = 2;          // how many sources, from the last, the row before did not leave in registers
    int32_t doubled_pairs = 0;  // how many pairs of rows from here on are those of an exact doubling

    bool is_single() const { return sources[0] == sources[1]; }
  };

  struct Band {
    const Row *begin, *end;
    const std::byte* source;
    std::byte* target;
    int64_t source_stride, target_stride;
    int64_t first_vector, length;
  };

  template <class From, class To, int Span, Flatness How>
  void run_band(const Band& band) const;

  template <class From, class To, Flatness How>
  static auto band_runner(bool loads_once) {
    return loads_once ? &Bilinear::run_band<From, To, 1, How> : &Bilinear::run_band<From, To, 2, How>;
  }

  const RowShuffler<Real>& shuffler_;
  std::vector<Row> rows_;
  using RunBand = void (Bilinear::*)(const Band&) const;
  RunBand quick_ = nullptr, comparing_ = nullptr;
};

}  // namespace pyacl::cpu::PYACL_TARGET::real
