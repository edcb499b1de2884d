// A device's context and its one queue. Commands run in order, so a buffer may be handed to the next
// command as soon as the last one that uses it is enqueued.
#pragma once

#include <mutex>
#include <vector>

#include "core/tensor.h"
#include "opencl/discovery.h"
#include "opencl/loader.h"

namespace pyacl::opencl {

// Never destroyed: calls to a driver from a static destructor are unsafe.
class Queue {
 public:
  explicit Queue(const DeviceInfo& device);

  // Starts the work-items in `items` of `kernel` on `buffers` and, as its last argument, `sizes`.
  cl::Status launch(cl::Kernel kernel, void* const* buffers, size_t buffer_count,
                    const std::vector<int64_t>& sizes, Range items, size_t group_size);

  void finish() const;

  cl::Context context;
  cl::Queue handle;

 private:
  std::mutex mutex_;  // kernels are shared, and hold their arguments until they are enqueued
  int64_t launches_ = 0;
  Owned<cl::Event> milestone_;
};

// Waits for `event`, if there is one, and lets go of it.
void wait_for(Owned<cl::Event> event);

}  // namespace pyacl::opencl
