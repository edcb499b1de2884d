// The one definition of how an exact result becomes an element of any dtype: rounded once, and saturated.
#pragma once

#include "core/dtype.h"
#include "core/quant.h"

namespace pyacl {

// `rounding` is for integer dtypes, which take NaN for 0.
Element converted(double value, DType dtype, Rounding rounding = Rounding::half_even);

// The same for the exact quotient `sum / count`.
Element converted(__int128 sum, int64_t count, DType dtype, Rounding rounding = Rounding::half_even);

Element converted(Element element, DType from, DType to);

}  // namespace pyacl
