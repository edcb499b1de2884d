// The process's OpenCL devices. Listing one costs little; it is opened when it first gets work.
#pragma once

#include <atomic>

#include "gpu/pipeline.h"
#include "opencl/program.h"
#include "opencl/self_test.h"
#include "opencl/transfers.h"

namespace pyacl::opencl {

struct Runtime {
  explicit Runtime(const DeviceInfo& device)
      : queue(device), pool(device, queue), transfers(device, queue, pool) {}

  Queue queue;
  BufferPool pool;
  Transfers transfers;
};

class Device final : public gpu::Device {
 public:
  static Device& create(const DeviceInfo& info) { return *new Device(info); }

  // All use of a device starts here, so this is where a forked child is refused.
  Runtime& runtime();

  Compiled compile(const std::string& text) override {
    return compile_program(details, runtime().queue, text);
  }
  std::shared_ptr<const gpu::Program> load(const std::string& binary) override {
    return load_program(details, runtime().queue, binary);
  }
  void admit(const gpu::Recipe& recipe) override { self_test_.check(*this, recipe); }
  std::unique_ptr<gpu::Trial> trial(const gpu::Footprint& footprint) override;

  // Does not wait, unless it checks indices.
  void run(const gpu::Pipeline& pipeline, const gpu::Arrays& arrays);

  const DeviceInfo details;

 private:
  friend void synchronize();
  explicit Device(const DeviceInfo& described) : gpu::Device(described), details(described) {}

  std::atomic<Runtime*> runtime_{nullptr};
  Device* opened_before_ = nullptr;
  DriverSelfTest self_test_;
};

const std::vector<Device*>& devices();

// Waits for the work of every open device.
void synchronize();

}  // namespace pyacl::opencl
