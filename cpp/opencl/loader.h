// The system's OpenCL library, opened on first use, and the ownership of its objects.
#pragma once

#include <memory>
#include <string>

#include "gpu/device.h"
#include "gpu/fork.h"
#include "opencl/api.h"

namespace pyacl::opencl {

using gpu::DeviceMemoryError;

// Whether the system has an OpenCL 1.2 library. The first call opens it.
bool has_library();

// Why libraries that the system has could not be opened.
const std::string& library_failures();

// The library's functions, once has_library() has been true.
const cl::Functions& api();

bool is_out_of_memory(cl::Status status);

// Throws "could not <action>" unless `status` is success.
void check(cl::Status status, const char* action);

struct Release {
  void operator()(cl::Memory memory) const;
  void operator()(cl::Program program) const;
  void operator()(cl::Kernel kernel) const;
  void operator()(cl::Event event) const;
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// The string that one of the clGet...Info functions gives for `arguments`; empty if it fails.
template <class Function, class... Arguments>
std::string query_text(Function function, Arguments... arguments) {
  size_t length = 0;
  if (function(arguments..., 0, nullptr, &length) != cl::SUCCESS) return "";
  std::string text(length, '\0');
  function(arguments..., length, text.data(), nullptr);
  return text.c_str();
}

// Likewise a number; 0 if it fails.
template <class T, class Function, class... Arguments>
T query(Function function, Arguments... arguments) {
  T value{};
  function(arguments..., sizeof value, &value, nullptr);
  return value;
}

}  // namespace pyacl::opencl
