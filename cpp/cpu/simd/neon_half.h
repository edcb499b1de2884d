// float16 arithmetic, which most Arm cores since ARMv8.2 have. It is used only where it is exact.
// In assembly, so that the compiler cannot use it anywhere else. Check has_half_arithmetic() first.
#pragma once

// Defined, as what assembly must start with, only where this header has anything to offer.
// clang's assembler takes no instruction that the whole file is not built for.
#if defined(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC)
#define PYACL_NEON_HALF ""
#elif defined(PYACL_TARGET_NEON) && defined(__linux__) && !defined(__clang__)
#include <sys/auxv.h>
#define PYACL_NEON_HALF ".arch_extension fp16\n\t"
#endif

#ifdef PYACL_NEON_HALF

#include "cpu/simd/simd.h"

namespace pyacl::cpu::neon {

inline bool has_half_arithmetic() {
#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
  return true;
#else
  return getauxval(AT_HWCAP) & HWCAP_ASIMDHP;
#endif
}

using Halves = Vec<uint16_t>;

PYACL_INLINE Halves max_halves(Halves a, Halves b) {
  Halves result;
  asm(PYACL_NEON_HALF "fmax %0.8h, %1.8h, %2.8h" : "=w"(result) : "w"(a), "w"(b));
  return result;
}

// a0 a1 a2 a3 ..., b0 b1 b2 b3 ...  ->  a01 a23 ... b01 b23 ...
PYACL_INLINE Halves pairwise_max_halves(Halves a, Halves b) {
  Halves result;
  asm(PYACL_NEON_HALF "fmaxp %0.8h, %1.8h, %2.8h" : "=w"(result) : "w"(a), "w"(b));
  return result;
}

PYACL_INLINE Halves floor_halves(Halves v) {
  Halves result;
  asm(PYACL_NEON_HALF "frintm %0.8h, %1.8h" : "=w"(result) : "w"(v));
  return result;
}

}  // namespace pyacl::cpu::neon

#endif
