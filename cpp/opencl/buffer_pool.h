// Device memory. Allocating it takes longer than most kernels, so freed blocks are kept for reuse.
#pragma once

#include <mutex>
#include <vector>

#include "opencl/queue.h"

namespace pyacl::opencl {

class BufferPool {
 public:
  struct Block {
    Owned<cl::Memory> memory;
    int64_t capacity = 0;
  };

  struct Usage {
    int64_t live_bytes = 0, idle_bytes = 0, idle_limit = 0, allocations = 0;
  };

  BufferPool(const DeviceInfo& device, const Queue& queue);

  Block take(int64_t bytes);
  void give_back(Block block) noexcept;
  Usage usage();

  // Drivers allocate late, so any command may run out of memory. `command` returns its status, and
  // gets a second chance once the idle blocks are freed.
  template <class Command>
  void attempt(const char* action, const Command& command) {
    cl::Status status = command();
    if (is_out_of_memory(status)) {
      free_idle_blocks();
      status = command();
    }
    check(status, action);
  }

 private:
  void free_idle_blocks();
  void shrink_to(int64_t idle_bytes);

  const DeviceInfo& device_;
  const Queue& queue_;
  std::mutex mutex_;
  std::vector<Block> idle_;  // oldest first
  Usage usage_;
};

// A block on loan from a pool, with unspecified contents. An empty buffer has none.
class Buffer {
 public:
  Buffer(BufferPool& pool, int64_t bytes)
      : pool_(pool), bytes_(bytes), block_(bytes ? pool.take(bytes) : BufferPool::Block{}) {}
  Buffer(const Buffer&) = delete;
  ~Buffer() { pool_.give_back(std::move(block_)); }

  cl::Memory memory() const { return block_.memory.get(); }
  int64_t bytes() const { return bytes_; }

 private:
  BufferPool& pool_;
  int64_t bytes_;
  BufferPool::Block block_;
};

}  // namespace pyacl::opencl
