// What lies outside an array.
#pragma once

#include "core/named_enum.h"

namespace pyacl {

PYACL_NAMED_ENUM(Border, exclude, constant, replicate, reflect, symmetric, wrap)

// Whether the border is made of the array's own elements.
constexpr bool repeats_input(Border border) { return border >= Border::replicate; }

constexpr int64_t kOutside = -1;

// The index that `position` reads on an axis of `size`, or kOutside under exclude and constant.
constexpr int64_t source_index(int64_t position, int64_t size, Border border) {
  if (position >= 0 && position < size) return position;
  if (!repeats_input(border)) return kOutside;
  if (border == Border::replicate || size == 1) return position < 0 ? 0 : size - 1;
  const int64_t period = border == Border::wrap ? size : border == Border::reflect ? 2 * size - 2 : 2 * size;
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase - (border == Border::symmetric);
}

}  // namespace pyacl
