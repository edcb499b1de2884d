// Pulls the rows of a band of the output through a Chain's steps, one tile of columns at a time.
#pragma once

#include "cpu/scale/fixed/chain.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// What runs a Step: one or the other.
struct StepRunner {
  std::unique_ptr<RowStage> stage;
  std::optional<WeightTable> table;
  BlendRows blend = nullptr;
};

// Whole rows of the output, the same in each plane. With a pass over the depth, `planes` are the slices of
// one `outer`. Without one, they count through outer and depth together.
struct Band {
  int64_t outer;
  Range planes, rows;
};

void run_band(const ScalePlan& plan, const Chain& chain, const std::vector<StepRunner>& runners,
              const Buffers& buffers, const Band& band, std::byte* scratch);

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
