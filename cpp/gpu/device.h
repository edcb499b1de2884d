// What OpenCL and CUDA each bring: a compiler, and somewhere to time what it builds.
#pragma once

#include "core/error.h"
#include "core/tensor.h"
#include "gpu/device_info.h"
#include "gpu/program_cache.h"

namespace pyacl::gpu {

class Pipeline;
struct Recipe;

// In Python, both a DeviceError and a MemoryError.
struct DeviceMemoryError : DeviceError {
  using DeviceError::DeviceError;
};

struct Footprint {
  int64_t input_bytes, output_bytes, index_bytes = 0;
  Range input_span = {0, input_bytes};  // the bytes around its address that the input lies within
  int64_t total() const { return input_bytes + output_bytes + index_bytes; }
};

// Arrays for the tuner. Their input is kPattern.
class Trial {
 public:
  static constexpr uint8_t kPattern = 0x3c;  // an ordinary number in every dtype

  virtual ~Trial() = default;
  virtual void run_and_wait(const Pipeline& pipeline, int calls) = 0;
};

// Devices last as long as the process.
class Device {
 public:
  struct Compiled {
    std::shared_ptr<const Program> program;
    std::string binary;  // empty if the driver gives none
  };

  explicit Device(DeviceInfo described) : info(std::move(described)) {}
  virtual ~Device() = default;

  virtual Compiled compile(const std::string& text) = 0;

  // Null if the driver rejects the binary.
  virtual std::shared_ptr<const Program> load(const std::string& binary) = 0;

  // Throws unless the device may run `recipe`.
  virtual void admit(const Recipe&) {}

  virtual std::unique_ptr<Trial> trial(const Footprint& footprint) = 0;

  const DeviceInfo info;
  ProgramCache programs{*this};
};

}  // namespace pyacl::gpu
