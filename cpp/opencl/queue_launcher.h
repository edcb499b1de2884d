// Starts programs on a device's OpenCL queue.
#pragma once

#include <list>

#include "opencl/device.h"

namespace pyacl::opencl {

using gpu::Memory;

class QueueLauncher final : public gpu::Launcher {
 public:
  explicit QueueLauncher(Runtime& runtime) : runtime_(runtime) {}

  Memory tables(const gpu::Pipeline& pipeline) override;
  Memory scratch(int64_t bytes) override { return scratch_.emplace_back(runtime_.pool, bytes).memory(); }
  void clear(Memory memory, int64_t bytes) override;
  void launch(const gpu::Program& program, const Memory* buffers, size_t count,
              const std::vector<int64_t>& sizes, Range items, int64_t group_size) override;
  void read(Memory memory, int64_t offset, void* target, int64_t bytes) override;

 private:
  Runtime& runtime_;
  std::list<Buffer> scratch_;
};

}  // namespace pyacl::opencl
