// Which instruction set the kernels use.
#pragma once

#include <string>
#include <vector>

#include "core/named_enum.h"

namespace pyacl::cpu {

PYACL_NAMED_ENUM(Isa, scalar, neon, avx2, avx512)

// The instruction sets that are built in and that this processor runs, from the plainest to the richest.
std::vector<Isa> supported_isas();

// The forced one, or else the richest supported.
Isa active_isa();

// Forces the named instruction set on kernels configured from now on; "" lifts that.
// An unknown or unsupported name is a ValueError.
void force_isa(const std::string& name);

bool isa_is_forced();

// Whether Isa::neon may use dot products, rounding multiply-adds and float16. Defined only if it is built to.
bool has_armv82();

}  // namespace pyacl::cpu
