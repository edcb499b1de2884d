// What a device is and what it can do.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "opencl/api.h"

namespace pyacl::opencl {

struct DeviceInfo {
  cl::Platform platform;
  cl::DeviceId id;
  std::string name, platform_name;
  std::array<char, 16> uuid{};  // zeros if the driver gives none
  std::string identity;         // all that may change a compiled program: vendors, names and versions
  bool is_gpu, is_cpu;
  bool has_float64;
  bool has_int64, has_ieee_floats;  // an embedded profile may lack them
  std::string prelude;              // macros that cl/common.cl reads, which tell it how to treat this driver
  bool shares_host_memory;
  bool has_local_memory;  // of its own. Mali and CPUs imitate it in global memory
  int64_t memory_bytes, max_buffer_bytes, local_bytes;
  int64_t max_group_size, compute_units, max_argument_bytes;
};

// Throws if the device lacks what every kernel needs.
void check_profile(const DeviceInfo& device);

// The devices of all platforms that can run our kernels. No library or no platform gives none.
std::vector<DeviceInfo> find_devices();

}  // namespace pyacl::opencl
