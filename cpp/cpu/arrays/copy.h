// Copies between arrays of any strides and byte order.
#pragma once

#include "cpu/arrays/array.h"

namespace pyacl::cpu {

// The arrays have one shape and an item size of 1, 2, 4 or 8, and do not overlap. The source is read between
// its elements only where they lie closer than a cache line.
void copy(const Array& target, const Array& source);

// The same between two views of a tensor.
void copy(const Tensor& tensor, const View& target, const View& source);

// An Array whose axes are the outer one, the depth, the height and the elements of a row.
Array as_array(const Tensor& tensor, const View& view);

}  // namespace pyacl::cpu
