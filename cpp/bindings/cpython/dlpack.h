// What NumPy's DLPack import cannot do for us.
#pragma once

#include <Python.h>

#include <cstdint>

namespace pyacl::bindings {

struct CapsuleFacts {
  bool is_bfloat16 = false;
  bool is_writable = false;  // only DLPack 1 can say so
};

// Reads an unconsumed capsule. If it holds bfloat16, which NumPy refuses, relabels that as uint16.
inline CapsuleFacts prepare_capsule(PyObject* capsule) {
  constexpr uint8_t kUnsigned = 1, kBFloat = 4;
  constexpr uint64_t kReadOnly = 1;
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

  CapsuleFacts facts;
  TensorStart* tensor = nullptr;
  if (PyCapsule_IsValid(capsule, "dltensor")) {
    tensor = static_cast<TensorStart*>(PyCapsule_GetPointer(capsule, "dltensor"));
  } else if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    auto* versioned = static_cast<Versioned*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
    if (versioned->major != 1) return facts;
    tensor = &versioned->tensor;
    facts.is_writable = !(versioned->flags & kReadOnly);
  }
  facts.is_bfloat16 = tensor && tensor->type_code == kBFloat && tensor->bits == 16;
  if (facts.is_bfloat16) tensor->type_code = kUnsigned;
  return facts;
}

}  // namespace pyacl::bindings
