// What NumPy's DLPack import and export cannot do for us.
#pragma once

#include <Python.h>

#include <cstdint>

namespace pyacl::bindings {

namespace dlpack {

constexpr uint8_t kUnsigned = 1, kBFloat = 4;
constexpr uint64_t kReadOnly = 1, kIsCopied = 2;

struct Tensor {
  void* data;
  int32_t device_type, device_id, ndim;
  uint8_t type_code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
};

struct Versioned {
  uint32_t major, minor;
  void *context, *deleter;
  uint64_t flags;
  Tensor tensor;
};

// What an unconsumed capsule holds. Only DLPack 1 has flags, and other versions have neither.
struct Contents {
  Tensor* tensor = nullptr;
  uint64_t* flags = nullptr;

  explicit Contents(PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, "dltensor")) {
      tensor = static_cast<Tensor*>(PyCapsule_GetPointer(capsule, "dltensor"));
    } else if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
      auto* versioned = static_cast<Versioned*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
      if (versioned->major == 1) {
        tensor = &versioned->tensor;
        flags = &versioned->flags;
      }
    }
  }
};

}  // namespace dlpack

struct CapsuleFacts {
  bool is_bfloat16, is_writable;
};

// If it holds bfloat16, which NumPy refuses, relabels that as uint16.
inline CapsuleFacts prepare_capsule(PyObject* capsule) {
  const auto [tensor, flags] = dlpack::Contents(capsule);
  const bool is_bfloat16 = tensor && tensor->type_code == dlpack::kBFloat && tensor->bits == 16;
  if (is_bfloat16) tensor->type_code = dlpack::kUnsigned;
  return {is_bfloat16, flags && !(*flags & dlpack::kReadOnly)};
}

// The address of the first element; 0 unless the others follow in row-major order.
inline uintptr_t row_major_address(PyObject* capsule) {
  const dlpack::Tensor* const tensor = dlpack::Contents(capsule).tensor;
  if (!tensor) return 0;
  for (int64_t axis = tensor->ndim - 1, step = 1; tensor->strides && axis >= 0; step *= tensor->shape[axis--])
    if (tensor->shape[axis] > 1 && tensor->strides[axis] != step) return 0;
  return reinterpret_cast<uintptr_t>(tensor->data) + tensor->byte_offset;
}

// Says that NumPy's capsule holds a copy, and that its uint16 stands for bfloat16.
inline void mark_exported(PyObject* capsule, bool is_bfloat16) {
  const auto [tensor, flags] = dlpack::Contents(capsule);
  if (tensor && is_bfloat16) tensor->type_code = dlpack::kBFloat;
  if (flags) *flags |= dlpack::kIsCopied;
}

}  // namespace pyacl::bindings
