// The stages that take a tile of a floating-point scale from input to output.
//
// Every stage sums an output's non-zero taps in the plan's order, one fused multiply-add each, in chunks
// of kChunkTaps. So neither the tiles, nor the kind of stage, nor the layout changes a bit of the result.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/simd/simd.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// Summing chunks apart keeps the rounding error of thousands of taps near that of a few dozen.
constexpr int kChunkTaps = 32;

constexpr int kCacheLine = 64;

enum class StageKind {
  copy,       // only converts, and joins the runs of the input
  lines,      // weighs whole slices, rows or wide pixels
  shuffle,    // along rows of narrow pixels, with few taps
  transpose,  // along rows of narrow pixels, with many
  bilinear,   // along rows and columns at once, with two taps each
};

struct Stage {
  static constexpr int kNoAxis = -1;
  StageKind kind;
  int axis;

  bool scales(int other) const { return other == axis || (kind == StageKind::bilinear && other == kHeight); }
};

inline int real_bytes(const ScalePlan& plan) { return plan.input.dtype == DType::f64 ? 8 : 4; }
inline int64_t lanes(const ScalePlan& plan) { return kVectorBytes / real_bytes(plan); }

// The stride of scratch rows of `bytes`: whole cache lines, and never a multiple of 1024, so that
// neighbouring rows fall in different sets of the cache.
constexpr int64_t scratch_stride(int64_t bytes) {
  const int64_t stride = round_up(bytes, kCacheLine);
  return stride % 1024 == 0 ? stride + kCacheLine : stride;
}

// Roughly how an axis's outputs map to its input.
struct Reach {
  double step = 1, width = 1, size = 1;

  explicit Reach(const AxisTaps& taps) : width(taps.width), size(double(taps.size)) {
    const int64_t from = taps.outputs / 4, to = taps.outputs - 1 - from;  // clear of the borders
    const int64_t moved = taps.first[to] - taps.first[from];
    step = moved > 0 ? double(moved) / double(to - from) : size / double(taps.outputs);
  }

  double sources(int64_t outputs) const { return std::min(size, double(outputs - 1) * step + width); }

  // How many outputs a tile needs for its overlap with the next to be one part in `parts`.
  int64_t outputs_to_dwarf_overlap(double parts) const {
    return int64_t(std::ceil(parts * std::max(0.0, width - std::max(step, 1.0)) / step));
  }
};

StageKind kind_along_rows(const ScalePlan& plan);

// Without `may_fuse` there is no StageKind::bilinear.
std::vector<Stage> stages_of(const ScalePlan& plan, bool may_fuse);

}  // namespace pyacl::cpu::PYACL_TARGET::real
