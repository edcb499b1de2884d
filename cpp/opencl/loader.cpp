#include "opencl/loader.h"

#include <dlfcn.h>

#include <cstdlib>
#include <optional>
#include <sstream>

namespace pyacl::opencl {
namespace {

constexpr const char* kLibraries =
    "libOpenCL.so.1:libOpenCL.so:/System/Library/Frameworks/OpenCL.framework/Versions/Current/OpenCL:"
    "/system/vendor/lib64/libOpenCL.so:/system/vendor/lib64/egl/libGLES_mali.so:libmali.so";

struct Library {
  std::optional<cl::Functions> functions;
  std::string failures;  // of those that exist but cannot be used
};

// The library is never closed: drivers keep threads of their own.
std::optional<cl::Functions> open_library(const std::string& path, std::string& failures) {
  const auto note_failure = [&] {
    const std::string reason = dlerror();
    const bool is_absent = reason.rfind(path + ": cannot open shared object file: No such file", 0) == 0;
    if (!is_absent) failures += (failures.empty() ? "" : "; ") + reason;
    return std::nullopt;
  };
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) return note_failure();
  cl::Functions functions;
#define PYACL_RESOLVE(result, name, ...)                                                   \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, "cl" #name)); \
  if (!functions.name) return note_failure();
  PYACL_CL_FUNCTIONS(PYACL_RESOLVE)
#undef PYACL_RESOLVE
  return functions;
}

// The first that has a platform. A loader that has none may stand before a vendor's own library.
Library find_library() {
  const char* chosen = std::getenv("_PYACL_OPENCL_LIBRARY");
  std::istringstream paths(chosen && *chosen ? chosen : kLibraries);
  Library found;
  for (std::string path; std::getline(paths, path, ':');) {
    const std::optional<cl::Functions> functions = open_library(path, found.failures);
    if (!functions) continue;
    found.functions = functions;
    cl::Uint platforms = 0;
    if (functions->GetPlatformIDs(0, nullptr, &platforms) == cl::SUCCESS && platforms > 0) break;
  }
  return found;
}

const Library& library() {
  static const Library* const found = new Library(find_library());
  return *found;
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
  gpu::refuse_if_forked();
  gpu::uses_opencl = true;  // already while it opens
  return gpu::uses_opencl = library().functions.has_value();
}

const std::string& library_failures() { return library().failures; }

const cl::Functions& api() { return *library().functions; }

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
  if (!gpu::is_forked()) api().ReleaseMemObject(memory);
}
void Release::operator()(cl::Program program) const {
  if (!gpu::is_forked()) api().ReleaseProgram(program);
}
void Release::operator()(cl::Kernel kernel) const {
  if (!gpu::is_forked()) api().ReleaseKernel(kernel);
}
void Release::operator()(cl::Event event) const {
  if (!gpu::is_forked()) api().ReleaseEvent(event);
}

}  // namespace pyacl::opencl
