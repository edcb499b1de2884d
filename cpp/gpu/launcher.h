// Whoever starts a pipeline's programs on some memory.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "core/tensor.h"

namespace pyacl::gpu {

class Pipeline;
struct Program;

// An OpenCL buffer, or an address in CUDA memory.
using Memory = void*;

// A Launcher serves one call, whose commands run in order.
class Launcher {
 public:
  static constexpr size_t kMostBuffers = 7;

  // Comes first. Null if the pipeline has none.
  virtual Memory tables(const Pipeline& pipeline) = 0;

  // Lasts until the call's launches have run.
  virtual Memory scratch(int64_t bytes) = 0;

  virtual void clear(Memory memory, int64_t bytes) = 0;
  virtual void launch(const Program& program, const Memory* buffers, size_t count,
                      const std::vector<int64_t>& sizes, Range items, int64_t group_size) = 0;

  // Waits for the commands before it. Where they are only being recorded, it leaves `target` as it is.
  virtual void read(Memory memory, int64_t offset, void* target, int64_t bytes) = 0;

 protected:
  ~Launcher() = default;
};

// What a launcher makes on first use, and leaves with a pipeline.
class Attachment {
 public:
  // `make` gives a shared_ptr to it.
  template <class Make>
  void* get(const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (!made_) made_ = make();
    return made_.get();
  }

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<void> made_;
};

}  // namespace pyacl::gpu
