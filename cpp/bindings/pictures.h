// What both halves of preprocess read of Python's arguments.
#pragma once

#include "bindings/arguments.h"
#include "bindings/cpython/ndarray.h"
#include "plan/preprocess.h"

namespace pyacl::bindings {

// From (matrix, full_range, row_shift, column_shift, bits, is_scaled).
inline Chroma chroma_from(py::handle given) {
  const auto fields = given.cast<py::tuple>();
  return {enumerator<Matrix>(fields[0]), fields[1].cast<bool>(), fields[2].cast<int>(), fields[3].cast<int>(),
          fields[4].cast<int>()};
}

inline bool is_scaled_first(py::handle chroma) {
  return !chroma.is_none() && chroma.cast<py::tuple>()[5].cast<bool>();
}

// From an (N, 2, 2) array of float64; or from None, for so many whole images.
inline std::vector<ImageBox> boxes_from(py::handle given, size_t images) {
  if (given.is_none()) return std::vector<ImageBox>(images);
  const Array array = array_of(given.ptr());
  if (array.ndim() != 3 || array.shape[1] != 2 || array.shape[2] != 2 || array.item_size != sizeof(double))
    fail<ValueError>("the boxes are not an (N, 2, 2) array of float64");
  std::vector<ImageBox> boxes;
  for (int64_t i = 0; i < array.shape[0]; ++i) {
    const auto at = [&](int axis, int end) {
      return *reinterpret_cast<const double*>(array.data + i * array.strides[0] + axis * array.strides[1] +
                                              end * array.strides[2]);
    };
    boxes.push_back(PerAxis<Interval>{{{0, 1}, {at(0, 0), at(0, 1)}, {at(1, 0), at(1, 1)}}});
  }
  return boxes;
}

}  // namespace pyacl::bindings
