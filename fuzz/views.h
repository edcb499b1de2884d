// The fuzzer's arrays, as users might have them.
#pragma once

#include "arguments.h"
#include "array.h"
#include "cpu/arrays/copy.h"

namespace pyacl::fuzz {

// A copy of an array as [outer, D, H, W, inner], with its axes in another order, some reversed or stepped.
// Its memory ends where its last element does.
class Scrambled {
 public:
  Scrambled(const Array& original, Arguments& arguments) : array(described(original)) {
    cpu::AxisOrder order = cpu::row_major(5);
    if (arguments.one_in(2))
      for (int i = 4; i > 0; --i) std::swap(order[i], order[int(arguments.between(0, i))]);
    int64_t stride = array.item_size, bytes = array.item_size;
    for (int i = 4; i >= 0; --i) {
      const int axis = order[i];
      if (arguments.one_in(8)) stride = arguments.one_in(2) ? 2 * stride : stride + array.item_size;
      array.strides[axis] = stride;
      bytes += (array.shape[axis] - 1) * stride;
      stride *= array.shape[axis];
    }
    memory_.resize(bytes);
    array.data = memory_.data();
    for (int axis = 0; axis < 5; ++axis)
      if (arguments.one_in(8)) array.flip(axis);
    array.is_swapped = arguments.one_in(8);
    cpu::copy(array, described(original));
  }

  void copy_to(Array& dense) const { cpu::copy(described(dense), array); }

  cpu::Array array;

 private:
  static cpu::Array described(const Array& dense) {
    const Tensor& tensor = dense.tensor;
    const cpu::Shape shape{tensor.outer, tensor.size[0], tensor.size[1], tensor.size[2], tensor.inner};
    const int item_size = size_of(tensor.dtype);
    return {dense.view().data, item_size, false, shape,
            cpu::dense_strides(shape, item_size, cpu::row_major(5))};
  }

  std::vector<std::byte> memory_;
};

}  // namespace pyacl::fuzz
