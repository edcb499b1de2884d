// From the last pass of a variance to the elements of the result.
#pragma once

#include "cpu/common/avoid_nodata.h"
#include "cpu/common/cast.h"
#include "cpu/pool/geometries.h"
#include "cpu/pool/spread/pass.h"
#include "cpu/scale/real/elements.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET::spread {

template <class Real>
bool sums_are_whole(const PoolPlan& plan) {
  return sizeof(Real) == 8 && !is_float(plan.input.dtype);
}

// Whether pivots move to their taps' mean between passes.
template <class Real>
bool centres_pivots(const PoolPlan& plan) {
  return !sums_are_whole<Real>(plan) && plan.window_taps() > 64;
}

template <class Real, bool Holes>
Target<Vec<Real>, Holes> target_of(const PoolPlan& plan, std::byte* first, int64_t step, bool is_last) {
  return {first, step, is_last, centres_pivots<Real>(plan), sums_are_whole<Real>(plan), plan.roots};
}

template <class Real, bool Holes>
class Results {
  using V = Vec<Real>;

 public:
  Results(const PoolPlan& plan, const View& output)
      : plan_(plan),
        output_(output),
        avoid_(Holes ? plan.nodata->collisions(real::kDTypeOf<Real>, plan.rounding) : Collisions{}),
        marker_(Holes ? Real(plan.nodata->output.as_double(plan.output.dtype)) : 0) {}

  // That row of the box, from whole vectors in which a pixel takes `pitch` reals. It overwrites them.
  void store_row(const pool::Box& box, int64_t plane, int64_t d, int64_t h, Real* results,
                 int64_t pitch) const {
    const int64_t channels = box.channels.size(), pixels = box.ranges[kWidth].size(),
                  inner = plan_.output.inner, size = size_of(plan_.output.dtype);
    const bool rounds = !is_float(plan_.output.dtype) && plan_.rounding != Rounding::half_even;
    const bool narrows = plan_.rounds_by_way_of_float(), amends = Holes || rounds || narrows;
    for (V *each = reinterpret_cast<V*>(results), *end = each + ceil_div(pixels * pitch, kLanes<Real>);
         amends && each < end; ++each) {
      const V kept = avoid_.from(narrows ? convert<Real>(convert<float>(*each)) : *each);
      *each = *each == Target<V, Holes>::kNoTaps ? splat(marker_)
              : rounds                           ? round_lanes(kept, plan_.rounding)
                                                 : kept;
    }
    std::byte* const row =
        output_.row<std::byte>(plane, d, h) + (box.ranges[kWidth].begin * inner + box.channels.begin) * size;
    const auto store_pixels = [&](int64_t first, int64_t count) {
      cast(real::kDTypeOf<Real>, reinterpret_cast<std::byte*>(results + first * pitch), plan_.output.dtype,
           row + first * inner * size, count * channels);
    };
    if (channels == inner) {
      for (int64_t x = 1; pitch != channels && x < pixels; ++x)
        std::memmove(results + x * channels, results + x * pitch, channels * sizeof(Real));
      return store_pixels(0, pixels);
    }
    for (int64_t x = 0; x < pixels; ++x) store_pixels(x, 1);
  }

 private:
  const PoolPlan& plan_;
  const View& output_;
  const AvoidNodata<Real> avoid_;
  const Real marker_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::spread
