#include "opencl/discovery.h"

#include <algorithm>
#include <array>

#include "opencl/loader.h"

namespace pyacl::opencl {
namespace {

template <class T>
T property(cl::DeviceId id, cl::Uint name) {
  return query<T>(api().GetDeviceInfo, id, name);
}

// The handles that clGetPlatformIDs or clGetDeviceIDs lists. Both report "none" as an error.
template <class Handle, class Function, class... Arguments>
std::vector<Handle> list_handles(Function function, Arguments... arguments) {
  cl::Uint count = 0;
  if (function(arguments..., 0, nullptr, &count) != cl::SUCCESS) return {};
  std::vector<Handle> handles(count);
  if (count == 0 || function(arguments..., count, handles.data(), nullptr) != cl::SUCCESS) return {};
  return handles;
}

bool is_usable(cl::DeviceId id) {
  const std::string version = query_text(api().GetDeviceInfo, id, cl::DEVICE_VERSION);
  return version >= "OpenCL 1.2" && property<cl::Uint>(id, cl::DEVICE_AVAILABLE) &&
         property<cl::Uint>(id, cl::DEVICE_COMPILER_AVAILABLE) &&
         property<cl::Uint>(id, cl::DEVICE_ENDIAN_LITTLE);
}

DeviceInfo describe_device(cl::Platform platform, cl::DeviceId id) {
  DeviceInfo info;
  info.api = "opencl";
  info.platform = platform;
  info.id = id;
  info.name = query_text(api().GetDeviceInfo, id, cl::DEVICE_NAME);
  info.platform_name = query_text(api().GetPlatformInfo, platform, cl::PLATFORM_NAME);
  for (cl::Uint name : {cl::PLATFORM_VENDOR, cl::PLATFORM_NAME, cl::PLATFORM_VERSION}) {
    info.identity += query_text(api().GetPlatformInfo, platform, name) + "\n";
  }
  for (cl::Uint name : {cl::DEVICE_VENDOR, cl::DEVICE_NAME, cl::DEVICE_VERSION, cl::DRIVER_VERSION}) {
    info.identity += query_text(api().GetDeviceInfo, id, name) + "\n";
  }
  const std::string extensions = query_text(api().GetDeviceInfo, id, cl::DEVICE_EXTENSIONS);
  const auto type = property<cl::Flags>(id, cl::DEVICE_TYPE);
  info.is_gpu = type & cl::DEVICE_TYPE_GPU;
  info.is_cpu = !info.is_gpu && (type & cl::DEVICE_TYPE_CPU);
  info.has_float64 = property<cl::Flags>(id, cl::DEVICE_DOUBLE_FP_CONFIG) != 0;
  info.has_int64 = query_text(api().GetDeviceInfo, id, cl::DEVICE_PROFILE) == "FULL_PROFILE" ||
                   extensions.find("cles_khr_int64") != std::string::npos;
  const auto floats = property<cl::Flags>(id, cl::DEVICE_SINGLE_FP_CONFIG);
  info.has_ieee_floats = (floats & cl::FP_ROUND_TO_NEAREST) && (floats & cl::FP_INF_NAN);
  info.max_argument_bytes = property<size_t>(id, cl::DEVICE_MAX_PARAMETER_SIZE);
  info.define("IS_CUDA", false);
  info.define("HAS_FMA", floats & cl::FP_FMA);
  info.define("HAS_BYTE_INSTRUCTIONS",
              info.platform_name == "NVIDIA CUDA" &&
                  property<cl::Uint>(id, cl::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) >= 7);
  // Mesa miscompiles what is forced inline, and inlines everything by itself later.
  info.define("FORCES_INLINING", info.platform_name != "rusticl");
  info.shares_host_memory = property<cl::Uint>(id, cl::DEVICE_HOST_UNIFIED_MEMORY);
  info.has_local_memory = property<cl::Uint>(id, cl::DEVICE_LOCAL_MEM_TYPE) == cl::LOCAL;
  info.memory_bytes = property<int64_t>(id, cl::DEVICE_GLOBAL_MEM_SIZE);
  info.max_buffer_bytes = property<int64_t>(id, cl::DEVICE_MAX_MEM_ALLOC_SIZE);
  info.local_bytes = property<int64_t>(id, cl::DEVICE_LOCAL_MEM_SIZE);
  const size_t along_first_axis = property<std::array<size_t, 8>>(id, cl::DEVICE_MAX_WORK_ITEM_SIZES)[0];
  info.max_group_size = std::min(property<size_t>(id, cl::DEVICE_MAX_WORK_GROUP_SIZE), along_first_axis);
  info.compute_units = property<cl::Uint>(id, cl::DEVICE_MAX_COMPUTE_UNITS);
  return info;
}

}  // namespace

void check_profile(const DeviceInfo& device) {
  const char* lack = !device.has_int64         ? "64-bit integers"
                     : !device.has_ieee_floats ? "floats that round to nearest and may be infinite"
                     : device.max_argument_bytes < kArgumentBytes
                         ? "room for 1024 bytes of a kernel's arguments"
                         : nullptr;
  if (lack) fail<DeviceError>(device.name, " lacks ", lack, ", which pyacl's kernels need; use device='cpu'");
}

std::vector<DeviceInfo> find_devices() {
  std::vector<DeviceInfo> found;
  if (!has_library()) return found;
  for (cl::Platform platform : list_handles<cl::Platform>(api().GetPlatformIDs)) {
    for (cl::DeviceId id : list_handles<cl::DeviceId>(api().GetDeviceIDs, platform, cl::DEVICE_TYPE_ALL)) {
      if (is_usable(id)) found.push_back(describe_device(platform, id));
    }
  }
  return found;
}

}  // namespace pyacl::opencl
