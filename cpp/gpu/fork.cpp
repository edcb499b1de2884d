#include "gpu/fork.h"

#include <pthread.h>

#include "core/error.h"

namespace pyacl::gpu {
namespace {

std::atomic<bool> forked{false};
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { forked = uses_opencl || uses_cuda; });

}  // namespace

bool is_forked() { return forked; }

void refuse_if_forked() {
  if (!forked) return;
  fail<DeviceError>(uses_opencl ? "OpenCL" : "CUDA",
                    " cannot be used in a process that was forked after its parent used it; start workers "
                    "with the 'spawn' method, or use device='cpu' in them");
}

}  // namespace pyacl::gpu
