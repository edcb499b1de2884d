#include "cpu/wrappers/alpha.h"

#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

// Every processor has vectors of 16 bytes. `Channels` is 0 for a count that takes none.
template <class Real, int Channels, bool Multiplies>
void weigh_pixels(const ScalePlan& plan, Real* values, int64_t count) {
  constexpr int lanes = Channels ? std::min<int>(16 / sizeof(Real), Channels) : 1;
  typedef Real Part __attribute__((vector_size(lanes * sizeof(Real))));
  const int64_t channels = Channels ? Channels : plan.alpha_channels;
  const auto unit = Real(plan.alpha_unit);
  const bool is_real = Multiplies || is_float(plan.output.dtype);
  for (Real* pixel = values; pixel != values + count; pixel += channels) {
    const Real carried = pixel[channels - 1], alpha = Multiplies || unit == 1 ? carried : carried / unit;
    const auto has_colour = is_real ? Part{} + alpha != 0 : Part{} + alpha > Real(kLeastAlpha);
    for (int64_t first = 0; first < channels; first += lanes) {
      Part part;
      std::memcpy(&part, pixel + first, sizeof part);
      part = Part(decltype(has_colour)(Multiplies ? part * alpha : part / alpha) & has_colour);
      std::memcpy(pixel + first, &part, sizeof part);
    }
    pixel[channels - 1] = Multiplies ? alpha * unit : alpha;
  }
}

template <class Real, bool Multiplies>
void weigh_any(const ScalePlan& plan, std::byte* values, int64_t count) {
  const auto loop = plan.alpha_channels == 4   ? weigh_pixels<Real, 4, Multiplies>
                    : plan.alpha_channels == 2 ? weigh_pixels<Real, 2, Multiplies>
                                               : weigh_pixels<Real, 0, Multiplies>;
  loop(plan, reinterpret_cast<Real*>(values), count);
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
  if (plan.working_dtype == DType::f32)
    return (multiplies ? weigh_any<float, true> : weigh_any<float, false>)(plan, values, count);
  (multiplies ? weigh_any<double, true> : weigh_any<double, false>)(plan, values, count);
}

}  // namespace pyacl::cpu
