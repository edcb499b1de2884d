// The one thing that NumPy's DLPack import cannot do for us.
#pragma once

#include <Python.h>

#include <cstdint>

namespace pyacl::bindings {

// If the unconsumed `capsule` holds bfloat16, which NumPy refuses, relabels it as uint16 and says so.
inline bool relabel_bfloat16(PyObject* capsule) {
  constexpr uint8_t kUnsigned = 1, kBFloat = 4;
  struct TensorStart {
    void* data;
    int32_t device_type, device_id, ndim;
    uint8_t type_code, bits;
  };
  struct Versioned {
    uint32_t major, minor;
    void *context, *deleter;
    uint64_t flags;
    TensorStart tensor;
  };

  TensorStart* tensor = nullptr;
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    tensor = static_cast<TensorStart*>(PyCapsule_GetPointer(capsule, "dltensor"));
  } else if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    auto* versioned = static_cast<Versioned*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    if (versioned->major == 1) tensor = &versioned->tensor;
  }
  if (!tensor || tensor->type_code != kBFloat || tensor->bits != 16) return false;
  tensor->type_code = kUnsigned;
  return true;
}

}  // namespace pyacl::bindings
