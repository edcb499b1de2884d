// How kernels get at the arrays of one call.
#pragma once

#include "cpu/arrays/array.h"
#include "plan/any_plan.h"

namespace pyacl::cpu {

// The arrays of one call. `indices` has no data unless the plan uses some.
struct Arrays {
  Array input, output, indices;

  Arrays transposed(const AxisOrder& order) const;
};

// Calls that have the same one share their kernels, whatever their strides.
struct Arrangement {
  // `spatial` has the array's axis for each of the plan's. `memory_order` is the input's.
  Arrangement(const AnyPlan& plan, const AxisOrder& spatial, const AxisOrder& memory_order,
              const Arrays& arrays);

  bool operator==(const Arrangement& other) const {
    return order == other.order && folding.first_spatial == other.folding.first_spatial &&
           stepped_axes == other.stepped_axes && is_gathered == other.is_gathered &&
           packs_input == other.packs_input;
  }

  AxisOrder order;  // the outer axes, the spatial ones and the inner ones, each as they lie in memory
  Folding folding;  // of arrays that are transposed by `order`

  int stepped_axes = 0;      // the leading outer axes that do not merge with the rest
  bool is_gathered = false;  // whether some array passes through copies
  bool packs_input = false;  // whether its rows are too thin to be read with gaps between them
};

}  // namespace pyacl::cpu
