#include "cuda/nvrtc.h"

#include <dlfcn.h>

#include <memory>

#include "core/error.h"
#include "gpu/device_info.h"

namespace pyacl::cuda {

std::string Nvrtc::prelude() const {
  gpu::DeviceInfo traits;
  for (const char* trait : {"IS_CUDA", "HAS_FMA", "FORCES_INLINING"}) traits.define(trait, true);
  traits.define("HAS_BYTE_INSTRUCTIONS", architecture_ >= 70);
  return traits.prelude;
}

std::optional<Nvrtc::Library> Nvrtc::open(const std::string& path, std::string& reasons) const {
  const auto refuse = [&](const std::string& reason) {
    reasons += "\n  " + reason;
    return std::nullopt;
  };
  void* const handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) return refuse(dlerror());
  Library found{};
#define PYACL_RESOLVE(name, ...)                                                                         \
  found.functions.name = reinterpret_cast<decltype(found.functions.name)>(dlsym(handle, "nvrtc" #name)); \
  if (!found.functions.name) return refuse(path + " lacks nvrtc" #name);
  PYACL_NVRTC_FUNCTIONS(PYACL_RESOLVE)
#undef PYACL_RESOLVE
  int major = 0, minor = 0, count = 0;
  found.functions.Version(&major, &minor);
  if (major > driver_major_) return refuse(path + " is newer than the driver");
  found.functions.GetNumSupportedArchs(&count);
  std::vector<int> architectures(count);
  found.functions.GetSupportedArchs(architectures.data());
  for (const int each : architectures)
    if (each <= architecture_) found.architecture = std::max(found.architecture, each);
  if (!found.architecture) return refuse(path + " does not know so old a GPU");
  // NVRTC asks for this by its bare name, and in a Python package it is on no search path.
  const std::string folder = path.substr(0, path.rfind('/') + 1);
  dlopen((folder + "libnvrtc-builtins.so." + to_text(major) + "." + to_text(minor)).c_str(),
         RTLD_NOW | RTLD_LOCAL);
  return found;
}

const Nvrtc::Library& Nvrtc::library() {
  const std::lock_guard lock(mutex_);
  std::string reasons;
  for (size_t i = 0; !library_ && i < libraries_.size(); ++i) library_ = open(libraries_[i], reasons);
  if (library_) return *library_;
  fail<DeviceError>(
      "kernels for CUDA arrays are compiled by NVRTC, and none was found; pip install ",
      driver_major_ > 12 ? "nvidia-cuda-nvrtc" : "nvidia-cuda-nvrtc-cu" + to_text(driver_major_),
      ", and start Python again. These were tried:", reasons);
}

std::string Nvrtc::compile(const std::string& text) {
  const Functions& nvrtc = library().functions;
  const bool is_known = library().architecture == architecture_;
  const std::string target = (is_known ? "-arch=sm_" : "-arch=compute_") + to_text(library().architecture);
  // The kernels fuse and round by hand wherever the bits depend on it.
  const char* const options[] = {
      target.c_str(),     "-std=c++17", "-default-device", "-fmad=false", "-prec-div=false",
      "-prec-sqrt=false", "-w"};
  _nvrtcProgram* program = nullptr;
  if (nvrtc.CreateProgram(&program, text.c_str(), "macros", 0, nullptr, nullptr) != 0)
    fail<DeviceError>("NVRTC could not create a program");
  const std::unique_ptr<_nvrtcProgram*, decltype(nvrtc.DestroyProgram)> owner(&program, nvrtc.DestroyProgram);
  const auto fetch = [&](auto size_of, auto content_of) {
    size_t size = 0;
    size_of(program, &size);
    std::string content(size, '\0');
    content_of(program, content.data());
    return content;
  };
  if (nvrtc.CompileProgram(program, int(std::size(options)), options) != 0)
    fail<DeviceError>("NVRTC could not build a kernel:\n",
                      fetch(nvrtc.GetProgramLogSize, nvrtc.GetProgramLog));
  return is_known ? fetch(nvrtc.GetCUBINSize, nvrtc.GetCUBIN) : fetch(nvrtc.GetPTXSize, nvrtc.GetPTX);
}

}  // namespace pyacl::cuda
