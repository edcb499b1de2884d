// Pulls the rows of a box of the output through a Pipeline's steps, one tile of columns at a time.
#pragma once

#include "cpu/vector/scale_fixed/pipeline.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// What runs a Step: one or the other.
struct Worker {
  std::unique_ptr<RowStage> stage;
  std::optional<WeightTable> table;
  BlendRows blend = nullptr;
};

// A box of the output, in all columns. With a pass over the depth, `planes` are the slices of one
// `outer`. Without one, they count through outer and depth together.
struct Job {
  int64_t outer;
  Range planes, rows;
};

void run_job(const ScalePlan& plan, const Pipeline& pipeline, const std::vector<Worker>& workers,
             const Buffers& buffers, const Job& job);

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
