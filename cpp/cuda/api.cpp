#include "cuda/api.h"

#include <dlfcn.h>

#include "gpu/device.h"

namespace pyacl::cuda {

const Functions& api() {
  static const Functions found = [] {
    void* const library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) fail<DeviceError>("the CUDA driver could not be opened: ", dlerror());
    Functions functions;
#define PYACL_RESOLVE(name, version, ...)                                                           \
  functions.name = reinterpret_cast<decltype(functions.name)>(dlsym(library, "cu" #name #version)); \
  if (!functions.name) fail<DeviceError>("the CUDA driver lacks cu" #name "; update it");
    PYACL_CUDA_FUNCTIONS(PYACL_RESOLVE)
#undef PYACL_RESOLVE
    return functions;
  }();
  return found;
}

void check(int status, const char* action) {
  if (status == 0) return;
  const char* name = nullptr;
  api().GetErrorName(status, &name);
  const std::string message =
      std::string("CUDA could not ") + action + " (" + (name ? name : to_text(status)) + ")";
  if (status == kOutOfMemory) throw gpu::DeviceMemoryError(message);
  throw DeviceError(message);
}

}  // namespace pyacl::cuda
