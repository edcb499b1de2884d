// The numbers that depend on the machine, under the benchmark that shows their effect. None changes an 8-bit
// result. A kernel's cost model, and the limits that follow from its design, stand in that kernel.
#pragma once

#include <cstdint>

namespace pyacl::cpu::tuning {

// Caches. Kernels size their tiles to a share of these, which suits cores from a Cortex-A53 to a Zen 5.
// Measured by: compare.py with cpu.json and cpu_more.json.

constexpr int64_t kCacheLine = 64;
constexpr int64_t kL1Bytes = 32 << 10, kL2Bytes = 256 << 10;
constexpr int64_t kLastCacheBytes = 16 << 20;  // larger inputs come from memory

// Prefetching. Measured by: cliffs.py, whose arrays are of 1 to 16 MB.

// Distances in bytes: for a loop that follows one or two streams, a few, and a hundred.
constexpr int64_t kPrefetchFar = 2048, kPrefetchNear = 1024, kPrefetchNearest = 256;
// A smaller input is likely in a near cache, where prefetching only costs.
constexpr int64_t kPrefetchFromBytes = 512 << 10;
// A loop with kManyTaps to a result is short of loads, not of data, unless its input is this large.
constexpr int64_t kManyTaps = 6, kPrefetchManyFromBytes = 8 << 20;

// Threads. Measured by: scaling.py.

constexpr double kThreadNanoseconds = 5e3;  // the least work that pays for another thread
// A pooling with fewer planes than this, of more bytes each, shares out each plane.
constexpr int64_t kFewPlanes = 16, kLargePlaneBytes = 256 << 10;

// Where a special kernel begins to beat the next row of the table. Measured by: special_kernels.py.

constexpr int64_t kGlobalChannelsFrom = 8;     // pool_global_channels: channels
constexpr int64_t kSignalOutputsFrom = 1024;   // pool_signal: outputs of a row
constexpr int64_t kChannelPassesSideUpTo = 9;  // pool_channel_passes: taps of a side
// pool_strips: a row that it walks down, one that its means slide along, and a plane that it pads.
constexpr int64_t kStripsRowBytesUpTo = 16 << 10, kSlidingRowBytesFrom = 512, kPaddedPlaneBytesFrom = 2048;
constexpr int64_t kRunningSumsSideFrom = 6;    // pool_running_sums: taps of the longest side
constexpr int64_t kNearestRowBytesFrom = 256;  // scale_nearest_rows
constexpr int64_t kShuffledPixelBytesUnder = 32, kShuffledRowBytesUpTo = 256 << 10;  // scale_nearest_shuffle
constexpr int64_t kGatheredWindowUpTo = 64;  // max_pool_backward_channels: elements for each window
// pool_planes: a row of one channel is narrow under so many vectors, or so many bytes.
constexpr int64_t kNarrowRowVectors = 3, kNarrowRowBytes = 56;
// scale_planes: the longest row that is narrow, of reals with two taps or with more, and with nodata.
constexpr int64_t kNarrowLinearRow = 12, kNarrowFilteredRow = 20, kNarrowNodataRow = 63;
// Both: the usual size of a group of planes, and the most for a scale or a selection, and for a reduction.
constexpr int64_t kPlaneGroupBytes = 96 << 10, kMostPlaneGroupBytes = 2 << 20,
                  kMostReducedGroupBytes = 384 << 10;

// Views and staging. Measured by: cliffs.py, by the order of its inputs.

// What a gathered block reads and writes, and the most where a smaller one would repeat work or split pixels.
constexpr int64_t kBlockBytes = 1 << 20, kMostBlockBytes = 16 << 20;
// Under these sizes, copying beats a call of the kernel for each item, or a step of it for each row.
constexpr int64_t kGatheredItemBytes = 4 << 10, kGatheredRowBytes = 128, kPackedRowBytes = 16;
// A staged row of fewer elements is packed before it is cast. A run of so many is cast and weighed at once.
constexpr int64_t kShortStagedRow = 256, kStagedRun = 2048;
// How often separable pooling may read an element before it takes more scratch than its budget.
constexpr int64_t kMostRereads = 4;

}  // namespace pyacl::cpu::tuning
