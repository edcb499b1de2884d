// Into and out of premultiplied colours, as ScaleSettings describes it. `count` is the elements of whole
// pixels.
#pragma once

#include "plan/scale.h"

namespace pyacl::cpu {

// Pillow's way. It may run in place.
void weigh_bytes(bool multiplies, int64_t channels, const std::byte* source, std::byte* target,
                 int64_t count);

// In place, on floats of the plan's working dtype.
void weigh_reals(bool multiplies, const ScalePlan& plan, std::byte* values, int64_t count);

}  // namespace pyacl::cpu
