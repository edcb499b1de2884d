// Which instruction set the kernels use.
#pragma once

#include <string>
#include <vector>

namespace pyacl::cpu {

enum class Isa { scalar, neon, avx2, avx512 };

const char* isa_name(Isa isa);

// Those that are built in and that this processor runs, from the plainest to the richest.
std::vector<Isa> supported_isas();

// The forced one, or else the richest supported.
Isa active_isa();

// Forces the named instruction set on kernels configured from now on; "" lifts that.
// An unknown or unsupported name is a ValueError.
void force_isa(const std::string& name);

bool isa_is_forced();

}  // namespace pyacl::cpu
