// Built kernels, found in memory, else on disk, else compiled.
#pragma once

#include <condition_variable>
#include <list>
#include <set>

#include "opencl/launcher.h"
#include "opencl/queue.h"
#include "opencl/source.h"

namespace pyacl::opencl {

// Every program has one kernel, named `run`.
struct Program {
  Owned<cl::Program> program;
  Owned<cl::Kernel> kernel;
  int64_t max_group_size;  // may be below the device's, when the kernel needs many registers
  Attachment in_cuda;

  // As the driver gives it. Empty if it gives none.
  std::string binary() const;
};

class ProgramCache {
 public:
  struct Usage {
    int64_t compiled = 0, loaded = 0;
  };

  ProgramCache(const DeviceInfo& device, const Queue& queue) : device_(device), queue_(queue) {}

  std::shared_ptr<const Program> get(const Source& source);
  bool is_in_memory(const Source& source);
  Usage usage();

 private:
  std::shared_ptr<const Program> build(const Source& source);
  std::shared_ptr<const Program> find(const std::string& key);
  std::shared_ptr<const Program> load(const std::string& binary) const;
  std::shared_ptr<const Program> compile(const std::string& text) const;
  std::shared_ptr<const Program> with_kernel(Owned<cl::Program> program) const;

  const DeviceInfo& device_;
  const Queue& queue_;
  std::mutex mutex_;
  std::set<std::string> being_built_;  // so that threads that want one program build it once
  std::condition_variable built_;
  std::list<std::pair<std::string, std::shared_ptr<const Program>>> recent_;  // last used first
  Usage usage_;
};

}  // namespace pyacl::opencl
