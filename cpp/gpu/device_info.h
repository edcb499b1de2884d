// What a device is and what it can do.
#pragma once

#include <cstdint>
#include <string>

namespace pyacl::gpu {

struct DeviceInfo {
  const char* api;  // "opencl" or "cuda"
  std::string name;
  std::string identity;  // all that may change a compiled program: vendors, names and versions
  std::string prelude;   // macros that cl/dialect.cl reads, which tell it how to treat this compiler
  bool is_gpu;
  bool has_float64;
  bool shares_host_memory;
  bool has_local_memory;  // of its own. Mali and CPUs imitate it in global memory
  int64_t memory_bytes, max_buffer_bytes, local_bytes;
  int64_t max_group_size, compute_units;
  // How many of a recipe's programs to build at once. Some OpenCL drivers crash on more than one.
  int64_t compilers = 1;

  void define(const char* trait, bool holds) {
    prelude += std::string("#define ") + trait + (holds ? " 1\n" : " 0\n");
  }
};

}  // namespace pyacl::gpu
