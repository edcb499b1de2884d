// Running an operator on Python's arrays, which are Buffers or addresses in CUDA memory.
#pragma once

#include "bindings/bindings.h"
#include "bindings/driver_call.h"
#include "cuda/stream.h"
#include "gpu/fork.h"
#include "gpu/operator.h"
#include "opencl/device.h"

namespace pyacl::bindings {

// The fields of a Stream, as python/pyacl/_arrays/cuda.py has it.
enum { kHandle, kAllocate };

inline gpu::Memory memory_of(py::handle buffer, int64_t needed_bytes) {
  if (PyLong_Check(buffer.ptr())) return PyLong_AsVoidPtr(buffer.ptr());
  const opencl::Buffer* const given = buffer.is_none() ? nullptr : &buffer.cast<const opencl::Buffer&>();
  if ((given ? given->bytes() : 0) < needed_bytes) fail<ValueError>("a buffer is smaller than its plan");
  return given ? given->memory() : nullptr;
}

// On the device's OpenCL queue if `stream` is None.
inline void start(gpu::Device& device, const gpu::Pipeline& pipeline, const gpu::Arrays& arrays,
                  py::handle stream) {
  if (stream.is_none())
    return call_driver([&] { dynamic_cast<opencl::Device&>(device).run(pipeline, arrays); });
  const auto fields = stream.cast<py::tuple>();
  auto* const handle = static_cast<CUstream_st*>(PyLong_AsVoidPtr(py::object(fields[kHandle]).ptr()));
  const int64_t bytes = pipeline.scratch_bytes();
  const auto scratch = bytes ? fields[kAllocate](bytes).cast<cuda::Address>() : 0;
  call_driver(
      [&] { cuda::Stream(dynamic_cast<cuda::Context&>(device), handle).run(pipeline, arrays, scratch); });
}

}  // namespace pyacl::bindings
