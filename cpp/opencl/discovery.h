// The OpenCL devices that the system has.
#pragma once

#include <vector>

#include "gpu/device_info.h"
#include "opencl/api.h"

namespace pyacl::opencl {

// What a kernel's arguments may take, as a full profile has it.
constexpr int64_t kArgumentBytes = 1024;

struct DeviceInfo : gpu::DeviceInfo {
  cl::Platform platform;
  cl::DeviceId id;
  std::string platform_name;
  bool is_cpu;
  bool has_int64, has_ieee_floats;  // an embedded profile may lack them
  int64_t max_argument_bytes;
};

// Throws if the device lacks what every kernel needs.
void check_profile(const DeviceInfo& device);

// The devices of all platforms that can run our kernels. No library or no platform gives none.
std::vector<DeviceInfo> find_devices();

}  // namespace pyacl::opencl
