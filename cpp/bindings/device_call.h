// Running an operator on Python's arrays, which are Buffers or addresses in CUDA memory.
#pragma once

#include "bindings/bindings.h"
#include "bindings/driver_call.h"
#include "cuda/stream.h"
#include "opencl/operator.h"

namespace pyacl::bindings {

// The fields of a Stream, as python/pyacl/_arrays/cuda.py has it.
enum { kContext, kHandle, kAllocate };

inline opencl::Memory memory_of(py::handle buffer, int64_t needed_bytes) {
  if (PyLong_Check(buffer.ptr())) return PyLong_AsVoidPtr(buffer.ptr());
  const opencl::Buffer* const given = buffer.is_none() ? nullptr : &buffer.cast<const opencl::Buffer&>();
  if ((given ? given->bytes() : 0) < needed_bytes) fail<ValueError>("a buffer is smaller than its plan");
  return given ? given->memory() : nullptr;
}

inline cuda::Context* context_of(py::handle stream) {
  return stream.is_none() ? nullptr : stream.cast<py::tuple>()[kContext].cast<cuda::Context*>();
}

// On the device's OpenCL queue if `stream` is None.
inline void start(opencl::Operator& op, const opencl::Arrays& arrays, py::handle stream) {
  const std::shared_ptr<const opencl::Pipeline> pipeline = op.for_next_call();
  if (stream.is_none()) return call_driver([&] { pipeline->run(arrays); });
  cuda::Context& context = *context_of(stream);
  const auto fields = stream.cast<py::tuple>();
  auto* const handle = static_cast<CUstream_st*>(PyLong_AsVoidPtr(py::object(fields[kHandle]).ptr()));
  const int64_t bytes = pipeline->scratch_bytes();
  const auto scratch = bytes ? fields[kAllocate](bytes).cast<cuda::Address>() : 0;
  call_driver([&] {
    cuda::Stream launcher(context, handle, scratch);
    pipeline->run(arrays, launcher);
  });
}

}  // namespace pyacl::bindings
