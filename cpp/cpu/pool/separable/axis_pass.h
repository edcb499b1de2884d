// Pooling along an axis whose taps are whole lines, at a cost that does not grow with the window.
#pragma once

#include "cpu/pool/reduction.h"
#include "cpu/pool/separable/axis_tile.h"

namespace pyacl::cpu::pool {

// The memory in which a pass keeps its scans' state.
constexpr int64_t kScanStateBytes = 20 << 10;

// The most taps that one loop takes.
constexpr int64_t kTapsAtOnce = 16;

// What the pass reads and writes. Each tap and each output is `outer` times `inner` lines of `length`.
struct Slab {
  const std::byte* source;  // the first held index
  std::byte* target;        // the first output; its lines have room for a vector
  int64_t length;
  int64_t tap_step, output_step;
  Lines inner{1, 0, 0}, outer{1, 0, 0};

  // Whether the source is elements. If it is totals, `length` is at least a vector.
  bool is_input = false;
  bool outgrows_caches = false;             // then a loop takes few taps
  const std::byte* readable_end = nullptr;  // of the input, if it is dense
  int64_t ahead = 0;                        // how far the next slab's input lies, or 0 not to prefetch
};

// How many neighbouring windows of so many taps share their work; 1 if that does not pay.
int64_t sharing_windows(const WindowAxis& axis, int64_t taps);

// Taps outside the input count only under a border that repeats it.
void reduce_axis(const Reduction& reduction, const AxisTile& tile, Slab slab, std::byte* state);

// Each window in one loop, which takes every tap from several slices, at these offsets. All must fit in it.
void reduce_layers(const Reduction& reduction, const AxisTile& tile, const Slab& slab, const int64_t* layers,
                   int64_t layer_count);

}  // namespace pyacl::cpu::pool
