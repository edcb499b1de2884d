#include "opencl/loader.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <optional>

namespace pyacl::opencl {
namespace {

constexpr const char* kLibraries[] = {
    "libOpenCL.so.1",
    "libOpenCL.so",
    "/System/Library/Frameworks/OpenCL.framework/Versions/Current/OpenCL",
    "/system/vendor/lib64/libOpenCL.so",
    "/system/vendor/lib64/egl/libGLES_mali.so",
    "libmali.so",
};

std::atomic<bool> in_use{false}, forked{false};
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = in_use.load(); });

// The library is never closed: drivers keep threads of their own.
std::optional<cl::Functions> open_library(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) return std::nullopt;
  cl::Functions functions;
#define PYACL_RESOLVE(result, name, ...)                                                   \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, "cl" #name)); \
  if (!functions.name) return std::nullopt;
  PYACL_CL_FUNCTIONS(PYACL_RESOLVE)
#undef PYACL_RESOLVE
  return functions;
}

std::optional<cl::Functions> find_library() {
  const char* chosen = std::getenv("_PYACL_OPENCL_LIBRARY");
  if (chosen && *chosen) return open_library(chosen);
  for (const char* path : kLibraries) {
    if (auto functions = open_library(path)) return functions;
  }
  return std::nullopt;
}

const std::optional<cl::Functions>& library() {
  static const std::optional<cl::Functions> functions = find_library();
  return functions;
}

std::string describe_status(cl::Status status) {
#define PYACL_NAME(name, value) \
  if (status == value) return "CL_" #name;
  PYACL_CL_ERRORS(PYACL_NAME)
#undef PYACL_NAME
  return "error " + to_text(status);
}

}  // namespace

bool has_library() {
  refuse_if_forked();
  in_use = true;  // already while it opens
  return in_use = library().has_value();
}

const cl::Functions& api() { return *library(); }

bool is_forked() { return forked; }

void refuse_if_forked() {
  if (!forked) return;
  fail<DeviceError>(
      "OpenCL cannot be used in a process that was forked after its parent used it; start workers with "
      "the 'spawn' method, or use device='cpu' in them");
}

bool is_out_of_memory(cl::Status status) {
  return status == cl::MEM_OBJECT_ALLOCATION_FAILURE || status == cl::OUT_OF_RESOURCES ||
         status == cl::OUT_OF_HOST_MEMORY;
}

void check(cl::Status status, const char* action) {
  if (status == cl::SUCCESS) return;
  const std::string message =
      std::string("OpenCL could not ") + action + " (" + describe_status(status) + ")";
  if (!is_out_of_memory(status)) throw DeviceError(message);
  throw DeviceMemoryError(message +
                          ": the device is out of memory; free some DeviceArrays or use smaller batches");
}

void Release::operator()(cl::Memory memory) const {
  if (!forked) api().ReleaseMemObject(memory);
}
void Release::operator()(cl::Program program) const {
  if (!forked) api().ReleaseProgram(program);
}
void Release::operator()(cl::Kernel kernel) const {
  if (!forked) api().ReleaseKernel(kernel);
}
void Release::operator()(cl::Event event) const {
  if (!forked) api().ReleaseEvent(event);
}

}  // namespace pyacl::opencl
