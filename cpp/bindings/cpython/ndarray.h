// NumPy arrays, as the core sees them.
#pragma once

#include "bindings/cpython/numpy.h"
#include "cpu/arrays/array.h"

namespace pyacl::bindings {

using cpu::Array;
using cpu::AxisOrder;
using cpu::Shape;

struct Release {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

// Must succeed before anything else here is used. On failure a Python error is set.
bool import_numpy();

// Null unless `object` is exactly a numpy.ndarray.
inline PyArrayObject* as_ndarray(PyObject* object) {
  return PyArray_CheckExact(object) ? reinterpret_cast<PyArrayObject*>(object) : nullptr;
}

// Anything but a numpy.ndarray, or one that is to be written and may not be, is a TypeError.
enum class Access { read, write };
Array array_of(PyObject* object, Access access = Access::read);

// Anything but a dtype is a TypeError.
PyArray_Descr* dtype_of(PyObject* object);

// The same for all dtypes of one element type. Void dtypes share a class, so each stands alone.
inline const void* identity_of(PyArray_Descr* dtype) {
  return dtype->kind == 'V' ? static_cast<const void*>(dtype) : Py_TYPE(dtype);
}

// An array over memory at `address`, which `owner` keeps. `strides` count elements.
Owned borrowed_array(PyObject* owner, void* address, const Shape& shape, const Shape& strides,
                     PyArray_Descr* dtype);

// A new dense array. `order` lists its axes from the outermost in memory to the innermost.
Owned new_array(const Shape& shape, PyArray_Descr* dtype, const AxisOrder& order);

}  // namespace pyacl::bindings
