// Into and out of premultiplied colours, as ScaleSettings describes it. `count` is the elements of whole
// pixels.
#pragma once

#include "plan/scale.h"

namespace pyacl::cpu {

// Weighs bytes as Pillow does. `source` may be `target`.
void weigh_bytes(bool multiplies, int64_t channels, const std::byte* source, std::byte* target,
                 int64_t count);

// Weighs in place, on floats of the plan's working dtype.
void weigh_reals(bool multiplies, const ScalePlan& plan, std::byte* values, int64_t count);

#ifdef PYACL_TARGET
// Their whole vectors, as ByteLoops describes them.
namespace PYACL_TARGET {

int64_t weigh_by_alpha(bool multiplies, int64_t channels, const uint8_t* source, uint8_t* target,
                       int64_t bytes);

int64_t weigh_reals(bool multiplies, const ScalePlan& plan, std::byte* values, int64_t count);

}  // namespace PYACL_TARGET
#endif

}  // namespace pyacl::cpu
