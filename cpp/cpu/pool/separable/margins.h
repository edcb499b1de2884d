// The borders of rows, of totals or of elements.
#pragma once

#include "cpu/pool/reduction.h"
#include "cpu/pool/separable/axis_tile.h"

namespace pyacl::cpu::pool {

// The widest vector, full of one element's totals, or of the element.
struct Filler {
  alignas(kWidestVector) std::byte bytes[kWidestVector];

  Filler(const Reduction& reduction, std::array<Element, 2> totals);
  Filler(Element element, int size) { fill(bytes, kWidestVector / size, element, size); }
  void write(std::byte* target, int64_t size, int64_t lines, int64_t pitch) const;
};

// Makes rows with a pixel for each of the tile's positions from rows of its held pixels. Where the border
// does not repeat the input, it is `neutral`. The held pixels may lie in their places already.
void unfold_rows(const Reduction& reduction, const AxisTile& tile, int64_t pixel_bytes, const std::byte* held,
                 std::byte* unfolded, Lines rows, const Filler& neutral);

}  // namespace pyacl::cpu::pool
