// How a scale's passes are cut into the steps and tiles of cl/scale_step.cl. Each choice is the cheapest by a
// rough count of instructions, to which memory traffic adds what a GPU could run in its time.
#pragma once

#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {

enum BoxAxis { kSlice, kRow, kPixel, kChannel };
using Box = std::array<int64_t, 4>;

// An array that a launch reads or writes. The launch's rows may be the plan's depth.
struct StepArray {
  Tensor tensor;
  Strides strides;
  bool holds_values;
  int64_t element_bytes;

  Box box() const {
    return {tensor.outer * tensor.size[kDepth], tensor.size[kHeight], tensor.size[kWidth], tensor.inner};
  }
  int64_t bytes() const { return tensor.elements() * element_bytes; }
};

struct Step {
  int axis = kRow, line_axis = kSlice;
  int64_t lines = 1, lanes = 1, read_pack = 1, write_pack = 1, line_step = 1, at_once = 1;
  Box counts{};
  int64_t items = 0;
  double cost = 0;
};

// One launch. Its `passes` are axes of the plan, or kNoAxis.
struct StepLaunch {
  PerAxis<int> passes;
  int row_axis;
  StepArray from, to;
  Step first, second;
  bool is_tiled = false, holds_shorts = false;
  Box tile{};
  int64_t span = 0, lead = 0, alignment = 1;  // as first_held takes them
  double cost = 0;

  int64_t tiles() const;
  Box held_strides() const;
};

// What the tuner varies.
struct StepChoices {
  int64_t local_bytes;  // for a tile; 0 for none
  int64_t group_size;
  int64_t most_values;  // of a work-item
  bool packs_rows = true;
};

std::vector<StepLaunch> plan_steps(const ScalePasses& passes, StepChoices choices, Target target);

// The cost of cl/scale_direct.cl, in the same unit.
double direct_cost(const ScalePasses& passes, int64_t lanes, Target target);

}  // namespace pyacl::gpu
