// The stored value that marks a missing element, and how results keep clear of it.
#pragma once

#include <cmath>

#include "core/convert.h"

namespace pyacl {

// The bit patterns that stand for one value: less `mask`, they are `span + 1` from `first` on. Of floats,
// that is both zeros or every NaN.
struct BitPatterns {
  uint64_t mask = ~uint64_t{0}, first, span = 0;

  BitPatterns(Element value, DType dtype);
  bool has(Element element) const { return (element.bits & mask) - first <= span; }
};

// Nodata::avoided before rounding, for vectors: a real from `lowest` to `highest` would be stored as the
// marker. It becomes `below` if it is under `pivot`, and otherwise `above`.
struct Collisions {
  bool are_possible = false, include_nan = false;
  double lowest = 0, pivot = 0, highest = 0, below = 0, above = 0;
};

struct Nodata {
  Element input, output;  // in each one's dtype
  DType output_dtype;
  BitPatterns missing, marked;  // among inputs, and among results

  // The marker's neighbours among results. At an end of the finite values, both lie on the same side.
  Element below, above;

  // A value this close under the marker is no guide, as rounding errors may have put it there.
  double slack = 0;

  Nodata(Element marker, DType dtype, Element result, DType result_dtype);

  bool is_nan() const { return missing.span > 0; }
  bool marks(Element element) const { return missing.has(element); }

  // Whether the marker among results comes back from a float64.
  bool survives_float64() const {
    return is_float(output_dtype) ||
           converted(output.as_double(output_dtype), output_dtype).bits == output.bits;
  }

  // Whether every other finite result lies on one side of it.
  bool is_extreme() const { return below.bits == above.bits; }

  // A result of present taps is never the marker: it moves one step towards the exact value, or else upwards.
  // A NaN has no neighbour, and stays.
  bool collides(Element result) const { return !is_nan() && marked.has(result); }
  Element avoided(Element result, double exact) const;
  Element avoided(Element result, __int128 sum, int64_t count) const;

  // The marker among results, if it is a whole number.
  __int128 output_level() const;

  // For reals of `real`, which are rounded to float32 first if `by_way_of_float`.
  Collisions collisions(DType real, Rounding rounding, bool by_way_of_float = false) const;
};

}  // namespace pyacl
