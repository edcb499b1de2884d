// The processor's floating-point modes and exception flags.
#pragma once

#include <cstdint>

namespace pyacl::cpu {

#if defined(__x86_64__)

constexpr uint64_t kDefaultModes = 0x1f80, kModeBits = 0xffc0, kInvalidFlag = 0x01, kUnderflowFlag = 0x10;
constexpr uint64_t kOverflowFlag = 0x08;

// The memory clobbers keep a kernel's loads and stores, and so its arithmetic, on their side.
inline uint64_t float_modes() {
  uint32_t bits;
  asm volatile("stmxcsr %0" : "=m"(bits)::"memory");
  return bits;
}
inline void set_float_modes(uint64_t value) {
  const auto bits = uint32_t(value);
  asm volatile("ldmxcsr %0" ::"m"(bits) : "memory");
}
inline uint64_t float_flags() { return float_modes(); }
inline void set_float_flags(uint64_t bits) { set_float_modes(bits); }

#elif defined(__aarch64__)

constexpr uint64_t kDefaultModes = 0, kModeBits = 0x07c80007, kInvalidFlag = 0x01, kUnderflowFlag = 0x08;
constexpr uint64_t kOverflowFlag = 0x04;

inline uint64_t float_modes() {
  uint64_t bits;
  asm volatile("mrs %0, fpcr" : "=r"(bits)::"memory");
  return bits;
}
inline void set_float_modes(uint64_t bits) { asm volatile("msr fpcr, %0" ::"r"(bits) : "memory"); }
inline uint64_t float_flags() {
  uint64_t bits;
  asm volatile("mrs %0, fpsr" : "=r"(bits)::"memory");
  return bits;
}
inline void set_float_flags(uint64_t bits) { asm volatile("msr fpsr, %0" ::"r"(bits) : "memory"); }

#else

constexpr uint64_t kDefaultModes = 0, kModeBits = 0, kInvalidFlag = 0, kUnderflowFlag = 0, kOverflowFlag = 0;
inline uint64_t float_modes() { return 0; }
inline void set_float_modes(uint64_t) {}
inline uint64_t float_flags() { return 0; }
inline void set_float_flags(uint64_t) {}

#endif

// Whether arithmetic raises those flags: some emulators leave that out.
bool float_flags_work();

// Rounds to nearest and keeps subnormals while it lives, whatever another library has asked for.
class DefaultFloatModes {
 public:
  DefaultFloatModes() : saved_(float_modes()) {
    if (differs()) set_float_modes((saved_ & ~kModeBits) | kDefaultModes);
  }
  ~DefaultFloatModes() {
    if (differs()) set_float_modes(saved_);
  }
  DefaultFloatModes(const DefaultFloatModes&) = delete;
  DefaultFloatModes& operator=(const DefaultFloatModes&) = delete;

 private:
  bool differs() const { return (saved_ & kModeBits) != kDefaultModes; }
  uint64_t saved_;
};

}  // namespace pyacl::cpu
