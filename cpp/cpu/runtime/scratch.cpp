#include "cpu/runtime/scratch.h"

#include <memory>
#include <new>
#include <vector>

namespace pyacl::cpu {
namespace {

constexpr std::align_val_t kAlignment{64};

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kExactSize = true;
#elif defined(__has_feature)
constexpr bool kExactSize = __has_feature(address_sanitizer);
#else
constexpr bool kExactSize = false;
#endif

struct Arena {
  struct Free {
    void operator()(std::byte* memory) const { ::operator delete(memory, kAlignment); }
  };

  std::unique_ptr<std::byte, Free> memory;
  int64_t capacity = 0;
};

// The first `held` belong to a HeldScratch each.
thread_local struct {
  std::vector<Arena> arenas;
  size_t held = 0;
} stack;

}  // namespace

std::byte* scratch(int64_t bytes) {
  auto& [arenas, held] = stack;
  Arena& arena = held < arenas.size() ? arenas[held] : arenas.emplace_back();
  // Spare room would hide an overrun from AddressSanitizer.
  if (!arena.memory || bytes > arena.capacity || (kExactSize && bytes != arena.capacity)) {
    arena = {};
    const int64_t capacity = kExactSize ? bytes : round_up(bytes + 1, 64 << 10);
    arena.memory.reset(static_cast<std::byte*>(::operator new(capacity, kAlignment)));
    arena.capacity = capacity;
  }
  return arena.memory.get();
}

HeldScratch::HeldScratch(int64_t bytes) : memory_(scratch(bytes)) { ++stack.held; }

HeldScratch::HeldScratch() {
  if (stack.held == stack.arenas.size()) stack.arenas.emplace_back();
  memory_ = stack.arenas[stack.held++].memory.get();
}

HeldScratch::~HeldScratch() {
  Arena& arena = stack.arenas[--stack.held];
  if (arena.capacity > kScratchBudget + (64 << 10)) arena = {};
}

}  // namespace pyacl::cpu
