// The stages that take a tile of a floating-point scale from input to output.
//
// For integers every stage sums an output's non-zero taps in the plan's order, one fused multiply-add each,
// in chunks of kChunkTaps. So neither the tiles, nor the kind of stage, nor the layout changes a bit of the
// result.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/scale/real/chunk_sums.h"
#include "cpu/simd/groups.h"
#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET::real {

using tuning::kCacheLine;

constexpr int kBlockVectors = 8;  // of a long line, which are weighed at once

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
  bool weighs() const { return axis != kNoAxis; }

  // Whether, as the first stage, it takes its taps on that axis straight from the input.
  bool reads_in_place(int other) const { return scales(other) && kind != StageKind::transpose; }
};

// The size of a sum: a float, or a double where float's rounding could break the promised accuracy. A part
// has the whole's.
inline int real_bytes(const ScalePlan& plan) {
  const bool fits_float = size_of(plan.input.dtype) == 2 || plan.input.dtype == DType::f32;
  return fits_float && plan.gain <= ScalePlan::kMaxFloatGain && !plan.requant.changes_values() ? 4 : 8;
}

// Whether float or double is only what the dtype itself needs. Only then can a stage that weighs lines
// convert.
inline bool has_usual_precision(const ScalePlan& plan) {
  return real_bytes(plan) == 4 || (size_of(plan.input.dtype) > 2 && plan.input.dtype != DType::f32);
}

inline int64_t lanes(const ScalePlan& plan) { return kVectorBytes / real_bytes(plan); }

// The stride of scratch rows of `bytes`. Short ones are dense, so that several make one line. Others are
// whole cache lines, and never a multiple of 1024, so that neighbouring rows fall in different sets of the
// cache.
constexpr int64_t scratch_stride(int64_t bytes) {
  if (bytes < 2 * kCacheLine) return bytes;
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

// Roughly, to weigh along rows of narrow pixels by a ShuffleTable.
double shuffles_per_vector(const ScalePlan& plan, int real_bytes);

// One of lines, shuffle and transpose.
StageKind kind_along_rows(const ScalePlan& plan);

// Without `may_fuse` there is no StageKind::bilinear.
std::vector<Stage> stages_of(const ScalePlan& plan, bool may_fuse);

}  // namespace pyacl::cpu::PYACL_TARGET::real
