// Armv8.2's float16 arithmetic, which is used only where it is exact. Call it under `if constexpr
// (kIsArmv82)`.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

using Halves = Vec<uint16_t>;

#ifdef PYACL_TARGET_NEON82
PYACL_INLINE Halves max_halves(Halves a, Halves b) {
  return Halves(vmaxq_f16(float16x8_t(a), float16x8_t(b)));
}
PYACL_INLINE Halves pairwise_max_halves(Halves a, Halves b) {
  return Halves(vpmaxq_f16(float16x8_t(a), float16x8_t(b)));
}
PYACL_INLINE Halves floor_halves(Halves v) { return Halves(vrndmq_f16(float16x8_t(v))); }
#else
Halves max_halves(Halves a, Halves b);
Halves pairwise_max_halves(Halves a, Halves b);
Halves floor_halves(Halves v);
#endif

}  // namespace pyacl::cpu::PYACL_TARGET
