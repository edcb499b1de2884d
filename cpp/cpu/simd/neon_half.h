// float16 arithmetic, which most Arm cores since ARMv8.2 have. It is used only where it is exact.
// In assembly, so that the compiler cannot use it anywhere else. Check has_half_arithmetic() first.
#pragma once

#ifdef __linux__
#include <sys/auxv.h>
#endif

#include "cpu/simd/simd.h"

// Older clang lacks the second spelling, and in gcc the first would last for the rest of the file.
#ifdef __clang__
#define PYACL_ALLOW_HALF ".arch armv8.2-a+fp16\n\t"
#else
#define PYACL_ALLOW_HALF ".arch_extension fp16\n\t"
#endif

namespace pyacl::cpu::neon {

inline bool has_half_arithmetic() {
#if defined(__linux__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDHP;
#elif defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

using Halves = Vec<uint16_t>;

PYACL_INLINE Halves max_halves(Halves a, Halves b) {
  Halves result;
  asm(PYACL_ALLOW_HALF "fmax %0.8h, %1.8h, %2.8h" : "=w"(result) : "w"(a), "w"(b));
  return result;
}

// a0 a1 a2 a3 ..., b0 b1 b2 b3 ...  ->  a01 a23 ... b01 b23 ...
PYACL_INLINE Halves pairwise_max_halves(Halves a, Halves b) {
  Halves result;
  asm(PYACL_ALLOW_HALF "fmaxp %0.8h, %1.8h, %2.8h" : "=w"(result) : "w"(a), "w"(b));
  return result;
}

PYACL_INLINE Halves floor_halves(Halves v) {
  Halves result;
  asm(PYACL_ALLOW_HALF "frintm %0.8h, %1.8h" : "=w"(result) : "w"(v));
  return result;
}

}  // namespace pyacl::cpu::neon
