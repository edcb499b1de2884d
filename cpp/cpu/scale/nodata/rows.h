// Joins rows of the input into totals.
#pragma once

#include "cpu/scale/nodata/totals.h"
#include "cpu/scale/real_lines.h"

namespace pyacl::cpu::PYACL_TARGET::nodata {

template <class Real>
struct RowTap {
  const std::byte* row;
  Real weight;
};

template <class Real>
class RowJoiner {
 public:
  // Taps are summed in groups, which keeps the chains of roundings short.
  static constexpr int kGroup = 8;

  struct Group {
    const std::byte* rows[kGroup];
    Real weights[kGroup];
    int count;
    bool continues;  // the totals that are there
    Real marker;
    int64_t ahead;
  };

  // The parts of totals lie `room` apart.
  RowJoiner(const ScalePlan& plan, bool keeps_flat_regions, int64_t room);

  // Writes the totals of those elements of the rows, and at least a vector. `lines` has `room` for each of a
  // group.
  void operator()(const std::vector<RowTap<Real>>& taps, Range elements, Real* totals, Real* lines) const;

 private:
  RealLines<Real> lines_;
  int64_t room_, row_length_, size_;
  bool reads_in_place_ = true;
  void (*join_)(const Group&, int64_t count, Real* totals, int64_t room);
};

}  // namespace pyacl::cpu::PYACL_TARGET::nodata
