// How a floating-point scale is cut into tiles, and the stages that take a tile from input to output.
//
// Every stage sums an output's non-zero taps in the plan's order, one fused multiply-add each, in chunks
// of kChunkTaps. So neither the tiles, nor the kind of stage, nor the layout changes a bit of the result.
#pragma once

#include <vector>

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

// `size` consecutive indices of the input, which lie from `position` on in scratch.
struct Run {
  int64_t begin, size, position;
};

// A tile's extent on one axis. The first stage reads its own axes in place, and they have no runs.
struct Segment {
  Range outputs;
  std::vector<Run> runs;
  int64_t sources = 0;  // the runs' total size
};

// The non-zero taps of an axis. Output `i` has those from starts[i] to starts[i + 1].
// An index is a position in the scratch of the output's segment, or the input's own for the first stage.
template <class Real>
struct SparseTaps {
  std::vector<int32_t> starts, indices;
  std::vector<Real> weights;
  std::vector<Real> biases;  // what each sum starts from: the constant border's share
};

template <class Real>
struct Tiling {
  // Without `may_fuse` there is no StageKind::bilinear.
  Tiling(const ScalePlan& plan, bool may_fuse);

  int64_t table_bytes() const;

  std::vector<Stage> stages;
  int64_t planes = 1;  // of a tile
  PerAxis<std::vector<Segment>> segments;
  PerAxis<SparseTaps<Real>> taps;

  // Scratch begins with the room of StageKind::transpose. The stages write two buffers in turn.
  int64_t scratch_bytes = 0;
  std::array<int64_t, 2> buffer_offsets{};
};

// The stride of scratch rows of `bytes`: whole cache lines, and never a multiple of 1024, so that
// neighbouring rows fall in different sets of the cache.
constexpr int64_t scratch_stride(int64_t bytes) {
  const int64_t stride = round_up(bytes, kCacheLine);
  return stride % 1024 == 0 ? stride + kCacheLine : stride;
}

StageKind kind_along_rows(const ScalePlan& plan);

// Whether the smallest tile stays within the scratch budget.
bool can_tile(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::real
