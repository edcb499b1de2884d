#include "bindings/cpython/ndarray.h"

#include <algorithm>

#include "bindings/cpython/result_memory.h"

namespace pyacl::bindings {
namespace {

// Entries of NumPy's table of C functions and types.
enum Slot { kArrayType = 2, kDescrType = 3, kScalarType = 10, kNewFromDescr = 94, kSetHandler = 304 };
using NewFromDescr = PyObject* (*)(PyTypeObject*, PyObject* dtype, int ndim, const Py_ssize_t* shape,
                                   const Py_ssize_t* strides, void* data, int flags, PyObject*);
using SetHandler = PyObject* (*)(PyObject*);

// Smaller results are not worth the 0.2 us that it takes to change NumPy's allocator.
constexpr double kAlignedFromBytes = 16 << 10;

void** numpy_api;
PyObject* memory_handler;

template <class T>
T api(Slot slot) {
  return reinterpret_cast<T>(numpy_api[slot]);
}

PyObject* allocate(const Shape& shape, const NdType& dtype, const AxisOrder& order) {
  Py_ssize_t strides[kMostAxes];
  size_t stride = size_t(dtype.item_size);  // NumPy refuses a shape for which this wraps
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = Py_ssize_t(stride);
    stride *= size_t(shape[*axis]);
  }
  PyObject* stolen = Py_NewRef(const_cast<PyObject*>(&dtype.base));
  return api<NewFromDescr>(kNewFromDescr)(api<PyTypeObject*>(kArrayType), stolen, int(shape.size()),
                                          shape.data(), order.empty() ? nullptr : strides, nullptr, 0,
                                          nullptr);
}

int64_t product(const NdArray& array, int begin, int end) {
  int64_t result = 1;
  for (int axis = begin; axis < end; ++axis) result *= array.shape[axis];
  return result;
}

// The stride of axes begin..end taken as one, if they have one.
std::optional<int64_t> merged_stride(const NdArray& array, int begin, int end) {
  int64_t stride = 0, count = 1;
  for (int axis = end - 1; axis >= begin; --axis) {
    if (array.shape[axis] == 1) continue;
    if (count == 1) stride = array.strides[axis];
    if (array.strides[axis] != stride * count) return std::nullopt;
    count *= array.shape[axis];
  }
  return stride;
}

Range address_range(const NdArray& array) {
  const auto start = int64_t(reinterpret_cast<intptr_t>(array.data));
  Range range{start, start + array.dtype->item_size};
  for (int axis = 0; axis < array.ndim; ++axis) {
    const int64_t reach = (array.shape[axis] - 1) * array.strides[axis];
    (reach < 0 ? range.begin : range.end) += reach;
  }
  return range;
}

}  // namespace

bool import_numpy() {
  PyObject* module = PyImport_ImportModule("numpy._core._multiarray_umath");
  PyObject* capsule = module ? PyObject_GetAttrString(module, "_ARRAY_API") : nullptr;
  numpy_api = capsule ? static_cast<void**>(PyCapsule_GetPointer(capsule, nullptr)) : nullptr;
  Py_XDECREF(capsule);
  Py_XDECREF(module);
  if (!numpy_api) return false;
  const auto binary_version = reinterpret_cast<unsigned (*)()>(numpy_api[0]);
  if (binary_version() >> 24 != 2) {
    PyErr_SetString(PyExc_ImportError, "pyacl needs the binary interface of NumPy 2");
    return false;
  }
  memory_handler = PyCapsule_New(result_memory_handler(), "mem_handler", nullptr);
  return memory_handler != nullptr;
}

const NdType* NdType::from(PyObject* object) {
  return PyObject_TypeCheck(object, api<PyTypeObject*>(kDescrType)) ? reinterpret_cast<NdType*>(object)
                                                                    : nullptr;
}

const NdArray* NdArray::from(PyObject* object) {
  return Py_TYPE(object) == api<PyTypeObject*>(kArrayType) ? reinterpret_cast<NdArray*>(object) : nullptr;
}

bool NdArray::has(const Shape& expected, const NdType& type) const {
  return dtype->identity() == type.identity() &&
         std::equal(shape, shape + ndim, expected.begin(), expected.end());
}

bool NdArray::may_overlap(const NdArray& other) const {
  const Range ours = address_range(*this), theirs = address_range(other);
  return ours.begin < theirs.end && theirs.begin < ours.end;
}

bool is_numpy_scalar(PyObject* object) { return PyObject_TypeCheck(object, api<PyTypeObject*>(kScalarType)); }

PyObject* new_array(const Shape& shape, const NdType& dtype, const AxisOrder& order) {
  double bytes = double(dtype.item_size);
  for (const Py_ssize_t size : shape) bytes *= double(size);
  if (bytes < kAlignedFromBytes) return allocate(shape, dtype, order);

  PyObject* usual = api<SetHandler>(kSetHandler)(memory_handler);
  if (!usual) return nullptr;
  PyObject* array = allocate(shape, dtype, order);
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  Py_XDECREF(api<SetHandler>(kSetHandler)(usual));
  Py_DECREF(usual);
  PyErr_Restore(type, value, traceback);
  return array;
}

Transposed::Transposed(const NdArray& array, const AxisOrder& order) : array_(array) {
  if (order.empty()) return;
  for (int axis = 0; axis < array.ndim; ++axis) {
    shape_[axis] = array.shape[order[axis]];
    strides_[axis] = array.strides[order[axis]];
  }
  array_.shape = shape_;
  array_.strides = strides_;
}

std::optional<View> fold(const NdArray& array, Folding folding) {
  const int64_t item = array.dtype->item_size;
  const int first = folding.first_spatial, row_axis = first + std::max(folding.rank - 1, 0);
  if (!array.dtype->is_native() || item == 0) return std::nullopt;

  const int64_t row_length = product(array, row_axis, array.ndim);
  if (row_length > 1 && merged_stride(array, row_axis, array.ndim) != item) return std::nullopt;
  const std::optional<int64_t> outer_stride = merged_stride(array, 0, first);
  if (!outer_stride) return std::nullopt;

  // NumPy leaves the stride of an axis of one element arbitrary: give it the dense one.
  int64_t dense = row_length * item;
  const auto stride_of = [&](int axis) {
    if (axis < first || array.shape[axis] == 1) return dense;
    dense *= array.shape[axis];
    return int64_t(array.strides[axis]);
  };
  View view{array.data};
  view.row_stride = stride_of(row_axis - 1);
  view.depth_stride = stride_of(row_axis - 2);
  view.outer_stride = product(array, 0, first) == 1 ? dense : *outer_stride;

  const int64_t address = reinterpret_cast<intptr_t>(array.data);
  if ((address | view.row_stride | view.depth_stride | view.outer_stride) & (item - 1)) return std::nullopt;
  return view;
}

bool folds_to(const NdArray& array, Folding folding, const Tensor& tensor) {
  const int first = folding.first_spatial, end = first + folding.rank;
  if (first < 0 || folding.rank < 0 || folding.rank > 3 || end > array.ndim) return false;
  PerAxis<int64_t> size{1, 1, 1};
  std::copy(array.shape + first, array.shape + end, size.end() - folding.rank);
  return array.dtype->item_size == size_of(tensor.dtype) && size == tensor.size &&
         product(array, 0, first) == tensor.outer && product(array, end, array.ndim) == tensor.inner;
}

}  // namespace pyacl::bindings
