// Building OpenCL programs.
#pragma once

#include "opencl/queue.h"

namespace pyacl::opencl {

struct Program : gpu::Program {
  Owned<cl::Program> program;
  Owned<cl::Kernel> kernel;
};

gpu::Device::Compiled compile_program(const DeviceInfo& device, const Queue& queue, const std::string& text);

// Null if the driver rejects the binary.
std::shared_ptr<const Program> load_program(const DeviceInfo& device, const Queue& queue,
                                            const std::string& binary);

}  // namespace pyacl::opencl
