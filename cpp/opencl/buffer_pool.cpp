#include "opencl/buffer_pool.h"

#include <algorithm>

#include "gpu/recipe.h"

namespace pyacl::opencl {
namespace {

constexpr size_t kMaxIdleBlocks = 256;

// Rounds up to four leading bits, so that similar sizes share blocks and at most an eighth is wasted.
int64_t size_class(int64_t bytes) {
  int64_t step = gpu::kVectorBytes;
  while (step * 16 < bytes) step *= 2;
  return round_up(bytes, step);
}

}  // namespace

BufferPool::BufferPool(const DeviceInfo& device, const Queue& queue) : device_(device), queue_(queue) {
  // Memory that is shared with the host is missed sooner.
  usage_.idle_limit =
      std::min(device.memory_bytes / 8, int64_t{device.shares_host_memory ? 256 : 4096} << 20);
  idle_.reserve(kMaxIdleBlocks + 1);
}

BufferPool::Block BufferPool::take(int64_t bytes) {
  const int64_t limit = device_.max_buffer_bytes / gpu::kVectorBytes * gpu::kVectorBytes;
  if (bytes > limit) {
    fail<DeviceMemoryError>("an array of ", bytes, " bytes is past the limit of ", limit,
                            " bytes for one buffer on ", device_.name,
                            "; split the batch, or use device='cpu'");
  }
  const int64_t capacity = std::min(size_class(bytes), limit);
  {
    const std::lock_guard lock(mutex_);
    for (size_t i = idle_.size(); i-- > 0;) {
      if (idle_[i].capacity != capacity) continue;
      Block block = std::move(idle_[i]);
      idle_.erase(idle_.begin() + i);
      usage_.idle_bytes -= capacity;
      usage_.live_bytes += capacity;
      return block;
    }
    // Some drivers promise more than they have, and the process is killed when it is touched.
    const int64_t room = device_.memory_bytes - usage_.live_bytes - capacity;
    if (room < 0) {
      fail<DeviceMemoryError>(device_.name, " is out of memory: ", bytes,
                              " bytes are needed, and arrays hold ", usage_.live_bytes, " of its ",
                              device_.memory_bytes, "; free some DeviceArrays or use smaller batches");
    }
    shrink_to(room);
    usage_.live_bytes += capacity;
    ++usage_.allocations;
  }
  Block block{nullptr, capacity};
  const cl::Flags flags = cl::MEM_READ_WRITE | (device_.shares_host_memory ? cl::MEM_ALLOC_HOST_PTR : 0);
  try {
    attempt("allocate a buffer", [&] {
      cl::Status status;
      block.memory.reset(api().CreateBuffer(queue_.context, flags, capacity, nullptr, &status));
      return status;
    });
  } catch (...) {
    const std::lock_guard lock(mutex_);
    usage_.live_bytes -= capacity;
    throw;
  }
  return block;
}

void BufferPool::give_back(Block block) noexcept {
  if (!block.memory || gpu::is_forked()) return;
  const std::lock_guard lock(mutex_);
  usage_.live_bytes -= block.capacity;
  if (block.capacity > usage_.idle_limit) return;
  usage_.idle_bytes += block.capacity;
  idle_.push_back(std::move(block));
  shrink_to(usage_.idle_limit);
}

BufferPool::Usage BufferPool::usage() {
  const std::lock_guard lock(mutex_);
  return usage_;
}

void BufferPool::free_idle_blocks() {
  {
    const std::lock_guard lock(mutex_);
    shrink_to(0);
  }
  queue_.finish();  // the driver keeps a block until the commands that use it have run
}

void BufferPool::shrink_to(int64_t idle_bytes) {
  while (usage_.idle_bytes > idle_bytes || idle_.size() > kMaxIdleBlocks) {
    usage_.idle_bytes -= idle_.front().capacity;
    idle_.erase(idle_.begin());
  }
}

}  // namespace pyacl::opencl
