// Each thread's working memory, which is kept from call to call. It is aligned to 64 bytes, and not cleared.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/tensor.h"

namespace pyacl::cpu {

// What a kernel keeps under, by tiling. A wrapper may hold as much again.
constexpr int64_t kScratchBudget = 3 << 20;

// Memory, which lasts until the thread's next request.
std::byte* scratch(int64_t bytes);

// Scratch that lasts while other kernels run. More than the budget is freed at the end.
class HeldScratch {
 public:
  explicit HeldScratch(int64_t bytes);
  HeldScratch();  // what `scratch` last gave
  ~HeldScratch();
  HeldScratch(const HeldScratch&) = delete;

  std::byte* at(int64_t offset) const { return memory_ + offset; }

 private:
  std::byte* memory_;
};

// Lays out consecutive arrays in scratch, each aligned to 64 bytes.
struct ScratchLayout {
  int64_t bytes = 0;

  // Returns the array's offset.
  int64_t add(int64_t size) {
    bytes += round_up(size, 64);
    return bytes - round_up(size, 64);
  }
};

}  // namespace pyacl::cpu
