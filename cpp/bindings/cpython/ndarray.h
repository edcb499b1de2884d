// NumPy arrays, through the part of NumPy 2's binary interface that we need. Its headers are not
// required to build.
#pragma once

#include <Python.h>

#include <optional>
#include <vector>

#include "core/tensor.h"

namespace pyacl::bindings {

using Shape = std::vector<Py_ssize_t>;
using AxisOrder = std::vector<int>;
constexpr int kMostAxes = 64;

// Must succeed before anything else here is used. On failure a Python error is set.
bool import_numpy();

// The start of PyArray_Descr.
struct NdType {
  PyObject base;
  PyTypeObject* scalar_type;
  char kind, code, byte_order, unused;
  int number;
  uint64_t flags;
  Py_ssize_t item_size;

  static const NdType* from(PyObject* object);  // null if it is no dtype

  bool is_native() const { return byte_order != (PY_LITTLE_ENDIAN ? '>' : '<'); }

  // The same for all dtypes of one element type. Void dtypes share a class, so each stands alone.
  const void* identity() const { return kind == 'V' ? static_cast<const void*>(this) : base.ob_type; }
};

// The start of PyArrayObject.
struct NdArray {
  PyObject base;
  std::byte* data;
  int ndim;
  Py_ssize_t *shape, *strides;
  PyObject* owner;
  NdType* dtype;
  int flags;

  static const NdArray* from(PyObject* object);  // null unless it is exactly a numpy.ndarray

  bool is_c_contiguous() const { return flags & 0x1; }
  bool is_writable() const { return flags & 0x400; }
  bool has(const Shape& expected, const NdType& type) const;
  bool may_overlap(const NdArray& other) const;
};

bool is_numpy_scalar(PyObject* object);

// A new dense array, or null with a Python error set. `order` lists its axes from the outermost in
// memory to the innermost; an empty one is C order.
PyObject* new_array(const Shape& shape, const NdType& dtype, const AxisOrder& order = {});

// The description of array.transpose(order).
class Transposed {
 public:
  Transposed(const NdArray& array, const AxisOrder& order);
  Transposed(const Transposed&) = delete;
  const NdArray& operator*() const { return array_; }

 private:
  NdArray array_;
  Py_ssize_t shape_[kMostAxes], strides_[kMostAxes];
};

// Which of an array's axes are spatial. Those before them are outer, and those after them inner.
struct Folding {
  int first_spatial = 0, rank = 0;
};

// The array as a View, if it is native, aligned, has dense rows and its outer axes merge into one.
std::optional<View> fold(const NdArray& array, Folding folding);

// Whether folding the array gives `tensor`, as far as sizes go.
bool folds_to(const NdArray& array, Folding folding, const Tensor& tensor);

}  // namespace pyacl::bindings
