// A long signal on a device. Only the outputs near its ends, and a short period, have tables.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// As cl/scale_taps.cl describes them.
struct SignalRows {
  int64_t head, tail;
  Range distinct;  // the outputs beyond these lie past an end, and repeat the first or the last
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

}  // namespace pyacl::gpu
