#include "cpu/arrays/images.h"

#include "cpu/arrays/copy.h"

namespace pyacl::cpu {

std::optional<Image> Image::in_place(const Array& array, DType dtype) {
  const PerAxis<int64_t> size{1, array.shape[0], array.shape[1]};
  const Tensor pixels{dtype, 1, size, array.shape[2]}, planes{dtype, array.shape[2], size, 1};
  Array reversed = array;
  reversed.flip(2);
  if (const auto view = fold(array, {0, 2})) return Image{ChannelOrder::pixels, pixels, *view};
  if (const auto view = fold(reversed, {0, 2})) return Image{ChannelOrder::reversed_pixels, pixels, *view};
  if (const auto view = fold(array.transposed({2, 0, 1}), {1, 2}))
    return Image{ChannelOrder::planes, planes, *view};
  return std::nullopt;
}

Image Image::copied(const Array& array, DType dtype, StandIn& stand_in) {
  const bool is_planar = array.memory_order()[2] != 2;
  const Array source = is_planar ? array.transposed({2, 0, 1}) : array;
  const Array dense = stand_in.dense(source.shape, source.item_size);
  copy(dense, source);
  return *in_place(is_planar ? dense.transposed({1, 2, 0}) : dense, dtype);
}

}  // namespace pyacl::cpu
