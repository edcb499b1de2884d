// Keeps vectors of results clear of nodata, before they are rounded.
#pragma once

#include "cpu/simd/simd.h"
#include "plan/nodata.h"

namespace pyacl::cpu::PYACL_TARGET {

template <class Real>
class AvoidNodata {
 public:
  using V = Vec<Real>;

  explicit AvoidNodata(const Collisions& collisions)
      : is_needed_(collisions.are_possible),
        nan_collides_(splat(SignedOfSize<sizeof(Real)>(-collisions.include_nan))),
        lowest_(splat(Real(collisions.lowest))),
        pivot_(splat(Real(collisions.pivot))),
        highest_(splat(Real(collisions.highest))),
        below_(splat(Real(collisions.below))),
        above_(splat(Real(collisions.above))) {}

  template <bool MayBeNan = true>
  PYACL_INLINE V from(V values) const {
    if (!is_needed_) return values;
    auto collides = (values >= lowest_) & (values <= highest_);
    if constexpr (MayBeNan) collides |= (values != values) & nan_collides_;
    return collides ? (values < pivot_ ? below_ : above_) : values;
  }

 private:
  bool is_needed_;
  Vec<SignedOfSize<sizeof(Real)>> nan_collides_;
  V lowest_, pivot_, highest_, below_, above_;
};

}  // namespace pyacl::cpu::PYACL_TARGET
