// The limits of a scale's results.
#pragma once

#include <optional>

#include "plan/nodata.h"

namespace pyacl {

// Elements are compared by keys, which are signed integers of their size. A NaN and nodata stay as they are.
struct Clip {
  DType dtype;
  Element low, high;
  uint64_t flip,
      magnitude;      // a key is the bits XORed with `flip`, and if they are negative, with `magnitude`
  uint64_t infinity;  // the greatest magnitude that is no NaN
  bool has_marker = false;
  BitPatterns marked;

  // A limit that is the marker moves one step inwards, so that no result becomes missing.
  Clip(DType dtype, Element low, Element high, const std::optional<Nodata>& nodata);

  int64_t key(Element element) const {
    const int spare = 64 - 8 * size_of(dtype);
    const auto is_negative = int64_t(element.bits << spare) < 0;
    return int64_t((element.bits ^ flip ^ (is_negative ? magnitude : 0)) << spare) >> spare;
  }

  Element operator()(Element result) const {
    if ((result.bits & magnitude) > infinity || (has_marker && marked.has(result))) return result;
    return key(result) < key(low) ? low : key(result) > key(high) ? high : result;
  }
};

}  // namespace pyacl
