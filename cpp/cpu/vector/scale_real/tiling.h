// How a floating-point scale is cut into tiles, and the taps of each.
#pragma once

#include <vector>

#include "cpu/vector/scale_real/stages.h"

namespace pyacl::cpu::PYACL_TARGET::real {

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

// Whether the smallest tile stays within the scratch budget.
bool can_tile(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::real
