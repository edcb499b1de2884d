// The stored value that marks a missing element.
#pragma once

#include <cmath>

#include "core/dtype.h"

namespace pyacl {

struct Nodata {
  Element input, output;  // in each one's dtype

  // The bit patterns that it stands for, less `mask`, are `span + 1` from `first` on. Of floats, that is both
  // zeros or every NaN.
  uint64_t mask = ~uint64_t{0}, first, span = 0;

  Nodata(Element marker, DType dtype, Element result) : input(marker), output(result), first(marker.bits) {
    const double value = marker.as_double(dtype);
    if (!is_float(dtype) || (value != 0 && !std::isnan(value))) return;
    mask >>= 65 - 8 * size_of(dtype);
    first = value == 0 ? 0 : infinity_bits(dtype) + 1;
    span = value == 0 ? 0 : mask - first;
  }

  bool is_nan() const { return span > 0; }
  bool marks(Element element) const { return (element.bits & mask) - first <= span; }
};

}  // namespace pyacl
