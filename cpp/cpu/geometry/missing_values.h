// The steps before and after a scale with `nodata`. They work on dense arrays of the plan's working dtype.
#pragma once

#include "plan/scale.h"

namespace pyacl::cpu {

// So many bytes past each array may be read and written.
constexpr int64_t kMissingSlack = 16;

struct Planes {
  std::byte *values, *presence;

  Planes from(int64_t bytes) const { return {values + bytes, presence + bytes}; }
};

// The values are `items`, converted. Where one is missing, both it and its presence become 0. Any other
// presence is 1. Returns whether one was missing.
bool take_out_missing(const ScalePlan& plan, const std::byte* items, const Planes& planes, int64_t count);

void divide_by_presence(const ScalePlan& plan, const Planes& sources, const Planes& results);

// Writes nodata to the `items` of the result that have no presence.
void mark_missing(const ScalePlan& plan, const std::byte* presence, std::byte* items, int64_t count);

}  // namespace pyacl::cpu
