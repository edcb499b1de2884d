// The numbers that were set by measuring. None changes an 8-bit result.
#pragma once

#include <cstdint>

namespace pyacl::cpu::tuning {

constexpr int64_t kShortStagedRow = 256, kStagedRun = 2048;

constexpr int64_t kCacheLine = 64, kBlockBytes = 1 << 20, kMostBlockBytes = 16 << 20;

constexpr int64_t kMostRereads = 4;

constexpr int64_t kPlaneGroupBytes = 96 << 10, kMostPlaneGroupBytes = 2 << 20,
                  kMostReducedGroupBytes = 384 << 10;

}  // namespace pyacl::cpu::tuning
