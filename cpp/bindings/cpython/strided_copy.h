// Copies between arrays of any strides.
#pragma once

#include "bindings/cpython/ndarray.h"

namespace pyacl::bindings {

// The arrays have one shape, item size and byte order, and do not overlap. NumPy's own copy restarts
// its loop for each pixel of an image with flipped or cropped channels, and takes ten times as long.
void copy_strided(const NdArray& target, const NdArray& source);

}  // namespace pyacl::bindings
