// Preprocess on host arrays, which are (H, W, C) views.
#pragma once

#include "cpu/arrays/array.h"

namespace pyacl::cpu {

enum class ChannelOrder { planes, pixels, reversed_pixels };

// An image that kernels can address.
struct Image {
  ChannelOrder order;
  Tensor tensor;
  View view;

  // The array where it lies, if they can address that.
  static std::optional<Image> in_place(const Array& array, DType dtype);

  static Image copied(const Array& array, DType dtype, StandIn& stand_in);
};

}  // namespace pyacl::cpu
