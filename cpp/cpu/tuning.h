// The numbers that were set by measuring. None changes an 8-bit result.
#pragma once

#include <cstdint>

namespace pyacl::cpu::tuning {

constexpr int64_t kPlaneGroupBytes = 64 << 10, kMostPlaneGroupBytes = 1 << 20;

}  // namespace pyacl::cpu::tuning
