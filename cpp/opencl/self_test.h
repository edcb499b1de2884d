// Drivers miscompile, above all where work-items cooperate. So each such kernel must give a known answer
// before its first use on a device, and a device that fails is refused from then on.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "gpu/recipe.h"

namespace pyacl::opencl {

class Device;

class DriverSelfTest {
 public:
  // Throws unless the device may run `recipe`.
  void check(Device& device, const gpu::Recipe& recipe);

 private:
  std::mutex mutex_;
  std::set<std::string, std::less<>> passed_;  // by main file
  std::string failed_;                         // the name of a recipe
};

}  // namespace pyacl::opencl
