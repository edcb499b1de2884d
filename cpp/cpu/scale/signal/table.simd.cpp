#include "cpu/targets.h"
#include "cpu/scale/signal/kernels.h"

namespace pyacl::cpu::PYACL_TARGET {

KernelTable<ScalePlan> signal_scale_kernels() {
  return {
      {"scale_signal_nearest", [](const ScalePlan& plan) { return plan.arithmetic == Arithmetic::nearest; },
       signal::configure_nearest},
      {"scale_signal", [](const ScalePlan&) { return true; }, signal::configure_weighted}};
}

}  // namespace pyacl::cpu::PYACL_TARGET
