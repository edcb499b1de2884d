#include "cpu/wrappers/arrangement.h"

#include "cpu/tuning.h"

namespace pyacl::cpu {
namespace {

// Kernels fill their vectors with the planes of narrow rows, and so need enough of those at a time.
constexpr int64_t kNarrowItemBytes = 64 << 10, kNarrowRow = 24, kEnoughPlanes = 16;

template <class Predicate>
bool holds_for_all(const Arrays& arrays, const Predicate& holds) {
  return holds(arrays.input) && holds(arrays.output) && (!arrays.indices.data || holds(arrays.indices));
}

// Without spatial axes, rows are the longest tail of axes that is dense in every array.
int first_in_dense_tail(const Arrays& arrays) {
  const Array& input = arrays.input;
  for (int first = 0;
       first == 0 || product(input.shape, first, input.ndim()) * input.item_size >= tuning::kGatheredRowBytes;
       ++first) {
    if (holds_for_all(arrays, [=](const Array& array) { return has_plain_rows(array, {first, 0}); }))
      return first;
    if (first == input.ndim()) break;
  }
  return 0;
}

}  // namespace

Arrays Arrays::transposed(const AxisOrder& order) const {
  return {input.transposed(order), output.transposed(order),
          indices.data ? indices.transposed(order) : Array{}};
}

Arrangement::Arrangement(const AnyPlan& plan, const AxisOrder& spatial, const AxisOrder& memory_order,
                         const Arrays& given) {
  // A spatial axis of one element in and out goes first, so that a column runs as a row.
  const auto is_single = [&](int axis) {
    return given.input.shape[axis] == 1 && given.output.shape[axis] == 1;
  };
  AxisOrder long_axes;
  int first_inner = 0;
  for (int i = 0; i < memory_order.size(); ++i) {
    const int axis = memory_order[i];
    if (spatial.has(axis) && !is_single(axis)) {
      long_axes.push_back(axis);
      first_inner = i + 1;
    }
  }
  const auto add_carried = [&](int begin, int end) {
    for (int i = begin; i < end; ++i)
      if (!spatial.has(memory_order[i])) order.push_back(memory_order[i]);
  };
  add_carried(0, first_inner);
  folding = {order.size(), spatial.size()};
  const bool reorders = plan.may_reorder_axes();
  for (const int axis : spatial)
    if (!reorders || is_single(axis)) order.push_back(axis);
  for (const int axis : long_axes)
    if (reorders) order.push_back(axis);
  add_carried(first_inner, memory_order.size());

  const Arrays arrays = given.transposed(order);
  if (folding.rank == 0) folding.first_spatial = first_in_dense_tail(arrays);
  const auto merges = [this](const Array& array) {
    return merged_stride(array, stepped_axes, folding.first_spatial).has_value();
  };
  while (!holds_for_all(arrays, merges)) ++stepped_axes;
  const auto item_bytes = [this](const Array& array) {
    return product(array.shape, stepped_axes, array.ndim()) * array.item_size;
  };
  const Array& input = arrays.input;
  packs_input = folding.rank > 1 &&
                product(input.shape, folding.first_in_row(), input.ndim()) * input.item_size <
                    tuning::kPackedRowBytes &&
                !merged_stride(input, folding.first_in_row() - 1, input.ndim());
  const bool lacks_planes = product(input.shape, folding.first_in_row(), input.ndim()) < kNarrowRow &&
                            product(input.shape, stepped_axes, folding.first_spatial) < kEnoughPlanes;
  is_gathered =
      packs_input ||
      !holds_for_all(arrays, [this](const Array& array) { return has_plain_rows(array, folding); }) ||
      (stepped_axes > 0 && item_bytes(arrays.input) + item_bytes(arrays.output) <
                               (lacks_planes ? kNarrowItemBytes : tuning::kGatheredItemBytes));
  if (is_gathered) stepped_axes = 0;
}

}  // namespace pyacl::cpu
