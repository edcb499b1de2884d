// Arrow's C data interface, through which Pillow lends an image's memory.
#pragma once

#include "bindings/cpython/ndarray.h"
#include "core/error.h"

namespace pyacl::bindings {

// The layout is Arrow's.
struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

// The values of a primitive array, or of a list of those, as a read-only array of bytes that owns the
// capsule.
inline Owned arrow_bytes(PyObject* capsule, int64_t item_size) {
  if (!PyCapsule_IsValid(capsule, "arrow_array")) fail<TypeError>("that is no capsule of an Arrow array");
  const auto* array = static_cast<const ArrowArray*>(PyCapsule_GetPointer(capsule, "arrow_array"));
  if (array->n_children == 1 && array->offset == 0) array = array->children[0];
  if (array->n_buffers != 2 || array->n_children != 0 || array->offset != 0)
    fail<TypeError>("the Arrow array is not one run of values");
  npy_intp bytes = array->length * item_size;
  Owned result(PyArray_New(&PyArray_Type, 1, &bytes, NPY_UINT8, nullptr, const_cast<void*>(array->buffers[1]),
                           0, 0, nullptr));
  if (!result || PyArray_SetBaseObject(as_ndarray(result.get()), Py_NewRef(capsule)) != 0)
    throw std::bad_alloc();
  return result;
}

}  // namespace pyacl::bindings
