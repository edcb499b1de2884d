// The kernels of the 8-bit scale.
#include "cpu/targets.h"
#include "cpu/scale/fixed/chained.h"
#include "cpu/scale/fixed/doubling.h"
#include "cpu/scale/fixed/halving.h"
#include "cpu/scale/fixed/interleaving.h"

namespace pyacl::cpu::PYACL_TARGET {

KernelTable<ScalePlan> fixed_scale_kernels() {
  return {
      {"scale_halve", fixed::halves, fixed::configure_halving},
#ifdef PYACL_TARGET_NEON
      {"scale_double", fixed::doubles, fixed::configure_doubling},
#endif
      {"scale_fixed_interleaved", fixed::interleaving_pays, fixed::configure_interleaving},
      {"scale_fixed", [](const ScalePlan& plan) { return fixed::Chain::for_plan(plan, false).has_value(); },
       [](const ScalePlan& plan) -> std::unique_ptr<Kernel> {
         return std::make_unique<fixed::ChainedScale>(plan);
       }}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
