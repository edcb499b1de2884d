// Built kernels, found in memory, else on disk, else compiled.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <set>

#include "gpu/source.h"

namespace pyacl::gpu {

class Device;

// Every program has one kernel, named `run`.
struct Program {
  virtual ~Program() = default;
  int64_t max_group_size = 1;  // may be below the device's, when the kernel needs many registers
};

class ProgramCache {
 public:
  struct Usage {
    int64_t compiled = 0, loaded = 0;
  };

  explicit ProgramCache(Device& device) : device_(device) {}

  std::shared_ptr<const Program> get(const Source& source);
  bool is_in_memory(const Source& source);
  Usage usage();

 private:
  std::shared_ptr<const Program> build(const Source& source);
  std::shared_ptr<const Program> find(const std::string& key);

  Device& device_;
  std::mutex mutex_;
  std::set<std::string> being_built_;  // so that threads that want one program build it once
  std::condition_variable built_;
  std::list<std::pair<std::string, std::shared_ptr<const Program>>> recent_;  // last used first
  Usage usage_;
};

}  // namespace pyacl::gpu
