#include "bindings/cpython/result_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace pyacl::bindings {
namespace {

constexpr size_t kAlignment = 64;
constexpr size_t kReusedFrom = 128 << 10, kIdleBytes = 128 << 20;
constexpr int kIdleBlocks = 4;

// Lies just before each block.
struct Header {
  void* allocation;
  size_t bytes;
};

Header& header_of(void* block) { return static_cast<Header*>(block)[-1]; }

// Oldest first. NumPy holds the GIL when it allocates and frees arrays, which guards these.
void* idle[kIdleBlocks];
int idle_count = 0;
size_t idle_bytes = 0;

void* take_idle(int index) {
  void* block = idle[index];
  std::copy(idle + index + 1, idle + idle_count, idle + index);
  --idle_count;
  idle_bytes -= header_of(block).bytes;
  return block;
}

void drop_oldest() { std::free(header_of(take_idle(0)).allocation); }

void* new_block(size_t bytes) {
  constexpr size_t kExtra = sizeof(Header) + kAlignment;
  void* allocation = bytes <= SIZE_MAX - kExtra ? std::malloc(bytes + kExtra) : nullptr;
  if (!allocation) return nullptr;
  const auto address = reinterpret_cast<uintptr_t>(allocation);
  char* block = static_cast<char*>(allocation) + kExtra - (address + kExtra) % kAlignment;
  header_of(block) = {allocation, bytes};
  advise_huge_pages(block, bytes);
  return block;
}

void* allocate(void*, size_t bytes) {
  if (bytes < kReusedFrom) return new_block(bytes);
  for (int index = idle_count - 1; index >= 0; --index) {
    if (header_of(idle[index]).bytes == bytes) return take_idle(index);
  }
  // The sizes have changed. Idle blocks must not add to the peak.
  while (idle_count > 0) drop_oldest();
  return new_block(bytes);
}

void release(void*, void* block, size_t) {
  if (!block) return;
  const size_t bytes = header_of(block).bytes;
  if (bytes < kReusedFrom || bytes > kIdleBytes) return std::free(header_of(block).allocation);
  while (idle_count == kIdleBlocks || idle_bytes + bytes > kIdleBytes) drop_oldest();
  idle[idle_count++] = block;
  idle_bytes += bytes;
}

// The next two serve ndarray.resize and the like.
void* allocate_zeros(void*, size_t count, size_t item_size) {
  size_t bytes;
  void* block = __builtin_mul_overflow(count, item_size, &bytes) ? nullptr : new_block(bytes);
  return block ? std::memset(block, 0, bytes) : nullptr;
}

void* resize(void*, void* block, size_t bytes) {
  void* resized = new_block(bytes);
  if (resized && block) {
    std::memcpy(resized, block, std::min(bytes, header_of(block).bytes));
    std::free(header_of(block).allocation);
  }
  return resized;
}

}  // namespace

void advise_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePagesFrom = 4 << 20;
  static const char* const setting = std::getenv("NUMPY_MADVISE_HUGEPAGE");
  static const bool is_allowed = !setting || std::atoi(setting) != 0;
  if (bytes < kHugePagesFrom || !is_allowed) return;
  const auto page = size_t(getpagesize()), skipped = page - reinterpret_cast<uintptr_t>(block) % page;
  madvise(static_cast<char*>(block) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

PyDataMem_Handler* result_memory_handler() {
  static PyDataMem_Handler handler{"pyacl", 1, {nullptr, allocate, allocate_zeros, resize, release}};
  return &handler;
}

}  // namespace pyacl::bindings
