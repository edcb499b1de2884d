// The process's OpenCL devices. Listing one costs little; it is opened when it first gets work.
#pragma once

#include <atomic>

#include "opencl/program_cache.h"
#include "opencl/self_test.h"
#include "opencl/transfers.h"

namespace pyacl::opencl {

struct Runtime {
  explicit Runtime(const DeviceInfo& device)
      : info(device),
        queue(device),
        pool(device, queue),
        transfers(device, queue, pool),
        programs(device, queue) {}

  const DeviceInfo& info;
  Queue queue;
  BufferPool pool;
  Transfers transfers;
  ProgramCache programs;
  DriverSelfTest self_test;
};

// Devices last as long as the process.
class Device {
 public:
  static Device& create(DeviceInfo info) { return *new Device(std::move(info)); }

  // All use of a device starts here, so this is where a forked child is refused.
  Runtime& runtime();

  const DeviceInfo info;

 private:
  friend void synchronize();
  explicit Device(DeviceInfo described) : info(std::move(described)) {}

  std::atomic<Runtime*> runtime_{nullptr};
  Device* opened_before_ = nullptr;
};

const std::vector<Device*>& devices();

// Waits for the work of every open device.
void synchronize();

}  // namespace pyacl::opencl
