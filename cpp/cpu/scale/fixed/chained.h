// The general kernel of the 8-bit scale, which runs a Chain.
#pragma once

#include "cpu/kernel.h"
#include "cpu/scale/fixed/portion.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {

// A unit is a band of rows in one plane. Units run through the bands first, or through the slices if
// those are kept in a ring.
class ChainedScale : public Kernel {
 public:
  explicit ChainedScale(const ScalePlan& plan);  // one that Chain::for_plan takes

  void run(const Buffers& buffers, Range range) const override {
    run_in(scratch(scratch_bytes()), buffers, range);
  }
  int64_t table_bytes() const override;

  // For a kernel that keeps more in scratch.
  int64_t scratch_bytes() const { return chain_.scratch_bytes; }
  void run_in(std::byte* scratch, const Buffers& buffers, Range range) const;

 private:
  bool build_stages(bool may_pick);
  double estimate_nanoseconds() const;
  Portion next_portion(Range range) const;

  const ScalePlan& plan_;
  Chain chain_;
  std::vector<StepRunner> runners_;
  int64_t bands_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
