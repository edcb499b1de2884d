#include "cpu/wrappers/alpha.h"

#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

template <class Real>
void weigh_pixels(bool multiplies, const ScalePlan& plan, Real* pixel, const Real* end) {
  const int64_t last = plan.alpha_channels - 1;
  const auto unit = Real(plan.alpha_unit);
  const bool is_real = multiplies || is_float(plan.output.dtype);
  for (; pixel != end; pixel += last + 1) {
    const Real alpha = multiplies || unit == 1 ? pixel[last] : pixel[last] / unit;
    const bool has_colour = is_real ? alpha != 0 : alpha > Real(kLeastAlpha);
    for (int64_t i = 0; i < last; ++i)
      pixel[i] = !has_colour ? 0 : multiplies ? pixel[i] * alpha : pixel[i] / alpha;
    pixel[last] = multiplies ? alpha * unit : alpha;
  }
}

}  // namespace

void weigh_bytes(bool multiplies, int64_t channels, const std::byte* source, std::byte* target,
                 int64_t count) {
  const auto* from = reinterpret_cast<const uint8_t*>(source);
  auto* to = reinterpret_cast<uint8_t*>(target);
  const auto loop = byte_loops().weigh_by_alpha;
  for (int64_t at = loop ? loop(multiplies, channels, from, to, count) : 0; at < count; at += channels) {
    const uint8_t alpha = to[at + channels - 1] = from[at + channels - 1];
    for (int64_t i = at; i < at + channels - 1; ++i)
      to[i] = (multiplies ? times_alpha : over_alpha)(from[i], alpha);
  }
}

void weigh_reals(bool multiplies, const ScalePlan& plan, std::byte* values, int64_t count) {
  const auto loop = byte_loops().weigh_reals;
  const int64_t done = loop ? loop(multiplies, plan, values, count) : 0;
  const auto finish = [&](auto* reals) { weigh_pixels(multiplies, plan, reals + done, reals + count); };
  plan.working_dtype == DType::f32 ? finish(reinterpret_cast<float*>(values))
                                   : finish(reinterpret_cast<double*>(values));
}

}  // namespace pyacl::cpu
