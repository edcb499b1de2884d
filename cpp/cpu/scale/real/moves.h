// Copies and transposes that convert a dtype's elements into `Real`, or back.
#pragma once

#include "cpu/scale/real/lines.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// Transposing makes a pass along rows one over lines:
//   a0 a1 a2 ...      a0 b0 c0 ...      A0 B0 C0 ...      A0 A1 ...
//   b0 b1 b2 ...  ->  a1 b1 c1 ...  ->  A1 B1 C1 ...  ->  B0 B1 ...
//   ...               a2 b2 c2 ...      ...               ...
// Here are `count` rows, a multiple of kLanes<Real>, of `length` elements from starts[i] + offset on.
struct RowsToTranspose {
  const std::byte* const* starts;
  int64_t count, offset, length;
  int64_t ahead;  // as in LineArray
};

// Whatever writes the dtype applies the Requant. Columns follow each other without a gap.
struct Moves {
  void (*copy_in)(const LineArray& source, const LineArray& target, int64_t repeats, int64_t length,
                  const Requant&);
  decltype(copy_in) copy_out;
  void (*to_columns)(const RowsToTranspose& rows, std::byte* columns);
  void (*to_rows)(const std::byte* columns, const RowsToTranspose& rows, const Requant&);
};

template <class Real>
Moves moves_of(DType dtype);

}  // namespace pyacl::cpu::PYACL_TARGET::real
