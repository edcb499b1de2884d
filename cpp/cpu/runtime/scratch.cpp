#include <new>

#include "cpu/kernel.h"

namespace pyacl::cpu {
namespace {

constexpr std::align_val_t kAlignment{64};

struct Arena {
  std::byte* data = nullptr;
  int64_t capacity = 0;

  ~Arena() { release(); }

  void release() {
    ::operator delete(data, kAlignment);
    data = nullptr;
    capacity = 0;
  }
};

#if defined(__SANITIZE_ADDRESS__)
constexpr bool kExactSize = true;
#elif defined(__has_feature)
constexpr bool kExactSize = __has_feature(address_sanitizer);
#else
constexpr bool kExactSize = false;
#endif

}  // namespace

std::byte* scratch(int64_t bytes, ScratchSlot slot) {
  thread_local Arena arenas[3];
  Arena& arena = arenas[static_cast<int>(slot)];
  // Spare room would hide an overrun from AddressSanitizer.
  if (!arena.data || bytes > arena.capacity || (kExactSize && bytes != arena.capacity)) {
    arena.release();
    const int64_t capacity = kExactSize ? bytes : round_up(bytes + 1, 64 << 10);
    arena.data = static_cast<std::byte*>(::operator new(capacity, kAlignment));
    arena.capacity = capacity;
  }
  return arena.data;
}

}  // namespace pyacl::cpu
