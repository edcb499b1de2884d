// How a floating-point scale is cut into tiles, and the taps of each.
#pragma once

#include <vector>

#include "cpu/scale/real/taps.h"

namespace pyacl::cpu::PYACL_TARGET::real {

// A stage makes its part of a tile in strips of at most this size, each from a source in the stage's own
// buffer.
struct StageRoom {
  PerAxis<int64_t> strip;
  int64_t buffer_offset;
};

template <class Real>
struct Tiling {
  Tiling(const ScalePlan& plan, bool may_fuse);

  int64_t table_bytes() const;

  std::vector<Stage> stages;
  int64_t planes = 1, channels;  // of a tile
  PerAxis<std::vector<Segment>> segments;
  PerAxis<SparseTaps<Real>> taps;

  int64_t scratch_bytes = 0;     // it begins with the columns of StageKind::transpose
  std::vector<StageRoom> rooms;  // one for each stage
};

// Whether the smallest tile stays within the scratch budget.
bool can_tile(const ScalePlan& plan);

}  // namespace pyacl::cpu::PYACL_TARGET::real
