// NVRTC, NVIDIA's compiler as a library. torch, CuPy and JAX each bring one.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

struct _nvrtcProgram;

// Each returns a status, which is 0 for success. tests/test_nvrtc.py checks them against NVIDIA's header.
#define PYACL_NVRTC_FUNCTIONS(X)                                                                           \
  X(Version, int*, int*)                                                                                   \
  X(GetNumSupportedArchs, int*)                                                                            \
  X(GetSupportedArchs, int*)                                                                               \
  X(CreateProgram, _nvrtcProgram**, const char*, const char*, int, const char* const*, const char* const*) \
  X(DestroyProgram, _nvrtcProgram**)                                                                       \
  X(CompileProgram, _nvrtcProgram*, int, const char* const*)                                               \
  X(GetProgramLogSize, _nvrtcProgram*, size_t*)                                                            \
  X(GetProgramLog, _nvrtcProgram*, char*)                                                                  \
  X(GetCUBINSize, _nvrtcProgram*, size_t*)                                                                 \
  X(GetCUBIN, _nvrtcProgram*, char*)                                                                       \
  X(GetPTXSize, _nvrtcProgram*, size_t*)                                                                   \
  X(GetPTX, _nvrtcProgram*, char*)

namespace pyacl::cuda {

class Nvrtc {
 public:
  struct Functions {
#define PYACL_DECLARE(name, ...) int (*name)(__VA_ARGS__);
    PYACL_NVRTC_FUNCTIONS(PYACL_DECLARE)
#undef PYACL_DECLARE
  };

  // For a GPU of that `architecture`, such as 90, and a driver for CUDA `driver_major`. It will be the first
  // of `libraries` that suits both.
  Nvrtc(std::vector<std::string> libraries, int architecture, int driver_major)
      : libraries_(std::move(libraries)), architecture_(architecture), driver_major_(driver_major) {}

  // Macros for cl/dialect.cl.
  std::string prelude() const;

  // Machine code; or PTX, for the driver to finish, if the GPU is newer than the library.
  std::string compile(const std::string& text);

 private:
  struct Library {
    Functions functions;
    int architecture;  // the newest that it has and the GPU runs
  };

  const Library& library();
  std::optional<Library> open(const std::string& path, std::string& reasons) const;

  const std::vector<std::string> libraries_;
  const int architecture_, driver_major_;
  std::mutex mutex_;
  std::optional<Library> library_;
};

}  // namespace pyacl::cuda
