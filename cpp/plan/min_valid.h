// The least of its taps that a result needs to be present. Other results are nodata.
//
// A plan that has one runs as two. One is the plan without it. The other, `counting`, makes a float32 for
// each result of a byte for each element: that element's `flag`. `keeps` judges those floats.
#pragma once

#include <optional>
#include <variant>

#include "plan/nodata.h"

namespace pyacl {

struct MinValid {
  // A number of taps, or a share of them.
  using Given = std::variant<int64_t, double>;

  Nodata nodata;
  // For a share the missing taps are averaged, so that 1 is exact. For a number the present ones add up.
  bool is_share;
  float lowest = 0, highest = INFINITY;

  // A share that is short by no more than `slack` of the rest is enough.
  MinValid(Given least, const std::optional<Nodata>& marker, double slack);

  uint8_t flag(Element element) const { return nodata.marks(element) == is_share; }
  bool keeps(float counted) const { return (counted >= lowest) & (counted <= highest); }
};

}  // namespace pyacl
