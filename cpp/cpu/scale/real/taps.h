// The taps of an axis, as the tiles of a floating-point scale read them.
#pragma once

#include <vector>

#include "cpu/scale/real/stages.h"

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

// Segments of `tile` outputs. Reads that are at most `gap` apart make one run.
std::vector<Segment> cut_axis(const AxisTaps& taps, int64_t tile, int64_t gap, bool in_place);

// The non-zero taps of an axis. Output `i` has those from starts[i] to starts[i + 1].
// An index is a position in the scratch of the output's segment, or the input's own where that has no runs.
template <class Real>
struct SparseTaps {
  std::vector<int32_t> starts, indices;
  std::vector<uint8_t> shared;  // how many of an output's last taps are the next one's first, or else 0
  std::vector<Real> weights;
  std::vector<Real> biases;  // what each sum starts from: the constant border's share, or -0 if it is no tap
  Real border_value = 0;

  int64_t count(int64_t output) const { return starts[output + 1] - starts[output]; }
};

template <class Real>
bool reaches_border(Real bias) {
  return bias != 0 || !std::signbit(bias);
}

template <class Real>
SparseTaps<Real> sparse_taps(const ScalePlan& plan, int axis, const std::vector<Segment>& segments);

}  // namespace pyacl::cpu::PYACL_TARGET::real
