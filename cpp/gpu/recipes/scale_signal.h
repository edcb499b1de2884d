// A long signal on a device. Only the outputs near its ends, and a short period, have tables.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// As cl/scale_taps.cl describes them.
struct SignalRows {
  int64_t head, tail;
  Range distinct;                       // the outputs beyond these lie wholly past an end
  bool folds = false;                   // whether a border mirrors or wraps some of those
  int64_t period = 0, period_step = 0;  // in outputs and in inputs; 0 if the rule is followed
  int64_t width;                        // of the rule's taps
  int64_t jitter = 0;                   // how far rounding may move a position
  bool in_double;

  // Nothing if the device cannot, or if a table of the whole is small.
  static std::optional<SignalRows> of(const ScalePlan& plan, const DeviceInfo& device);

  // The plan whose outputs are those that have tables.
  ScalePlan tabulated(const ScalePlan& plan) const;

  void define(Source& source, const ScalePlan& plan) const;
};

// Whether each weight takes on the rounding error of the one before it in memory, so that none stands alone.
inline bool carries_rounding(const ScalePlan& plan) {
  return plan.arithmetic == Arithmetic::fixed && plan.requant.changes_values();
}

// Defines what cl/scale_rule.cl and cl/scale_signal.cl read of the plan's signal, but for its stretches.
void define_plain_rule(Source& source, const ScalePlan& plan, bool in_double);

}  // namespace pyacl::gpu
