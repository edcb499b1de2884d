// Copies between host memory and buffers. Where the device shares the host's memory, buffers are mapped.
// Elsewhere bytes pass through pinned memory, which the bus reads several times faster than pageable
// memory: the host fills one slot while the bus empties another.
#pragma once

#include <array>

#include "opencl/buffer_pool.h"

namespace pyacl::opencl {

// Copies within host memory. One thread is slower than the bus, so callers bring their own.
using HostCopy = void (*)(std::byte* target, const std::byte* source, int64_t bytes);

class Transfers {
 public:
  Transfers(const DeviceInfo& device, const Queue& queue, BufferPool& pool)
      : maps_(device.shares_host_memory), queue_(queue), pool_(pool) {}

  // Returns once `source` has been read, which may be before the device has it.
  void upload(const std::byte* source, const Buffer& target, HostCopy copy);

  // Waits for all earlier commands.
  void download(const Buffer& source, std::byte* target, HostCopy copy);

 private:
  struct Slot {
    Owned<cl::Memory> memory;
    std::byte* data = nullptr;
    Owned<cl::Event> in_flight;
  };

  std::byte* map(cl::Memory memory, int64_t bytes, cl::Flags flags);
  template <class Body>
  void while_mapped(const Buffer& buffer, cl::Flags flags, const Body& body);
  Slot& ready_slot(int64_t turn);
  template <class Enqueue>
  void start(Slot& slot, const Enqueue& enqueue);

  const bool maps_;
  const Queue& queue_;
  BufferPool& pool_;
  std::mutex mutex_;
  std::array<Slot, 3> slots_;
  int64_t uploads_ = 0;
};

}  // namespace pyacl::opencl
