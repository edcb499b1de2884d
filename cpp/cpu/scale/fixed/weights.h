// A pass's weights, laid out for the sums in sums.h.
#pragma once

#include <optional>

#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// Ways to compute ScalePass's formula, all with its very bits.
enum class SumKind {
  split,    // bytes times weights of a high and a low byte, in two 16-bit sums
  rounded,  // words times int16 weights, each product rounded to 16 bits
  exact,    // int16 weights, in a 32-bit sum
  wide,     // weights of a high and a low int16, in two 32-bit sums
  longs,    // int32 weights, in a 64-bit sum. Totals are int32, and every pass of the plan is of this kind
};

// A sum's total is a word. As a result in words it is y, but the last pass's is taken from the middle
// level. For a result in bytes it is shifted by `byte_shift`, saturated as signed, then XORed with `flip`.
struct SumFormat {
  SumKind kind;
  bool reads_bytes, writes_bytes;
  int low_bits = 0;  // of a weight in two parts
  int shift = 0;     // from a 32-bit sum to the total
  int byte_shift = 0;
  uint8_t flip = 0;

  int total_bytes() const { return kind == SumKind::longs ? 4 : 2; }
  int source_bytes() const { return reads_bytes ? 1 : total_bytes(); }
  int target_bytes() const { return writes_bytes ? 1 : total_bytes(); }
};

// One output's place in a table of 32-bit cells. Words and bytes are repeated to fill a cell.
enum Cell {
  kFirstTap,
  kPairs,
  kHasLow,     // under `split`, whether any low byte is not 0
  kHighStart,  // what the sums start from
  kLowStart,
  kWeights,  // two cells for each pair of taps: high and low parts, or else one for each tap
};

// The general way to sum each pass, or nothing if vectors have none.
std::vector<SumFormat> general_formats(const ScalePlan& plan);

class WeightTable {
 public:
  // `first` replaces AxisTaps::first. Where `lead` is given, an output starts that many taps earlier, with
  // weights of 0. `may_split` allows SumKind::split, if the weights do.
  WeightTable(const ScalePlan& plan, size_t index, const SumFormat& general,
              const std::vector<int32_t>& first, bool may_split, const std::vector<int32_t>& lead = {});

  const SumFormat& format() const { return format_; }
  int pairs() const { return pairs_; }  // the most of any output; the others are padded with weights of 0
  int64_t stride() const { return kWeights + 2 * pairs_; }
  const uint32_t* cells(int64_t output) const { return &cells_[output * stride()]; }
  int64_t bytes() const { return int64_t(cells_.size() * sizeof(uint32_t)); }

 private:
  SumFormat format_;
  int pairs_;
  std::vector<uint32_t> cells_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
