#include "cpu/wrappers/alpha.h"

#include "cpu/simd/groups.h"
#include "plan/picture.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using Bytes = Vec<uint8_t>;

template <int Channels>
constexpr int alpha_of_word(int byte, int) {
  return (byte & ~1) | (Channels - 1);
}

template <int Channels>
PYACL_INLINE Bytes multiplied(Bytes pixels) {
  using V = Vec<uint16_t>;
  const V words = V(pixels), alpha = V(shuffle<alpha_of_word<Channels>>(pixels, pixels)) >> 8;
  const auto times = [](V colours, V by) PYACL_INLINED {
    const V product = colours * by + 128;
    return product + (product >> 8);
  };
  const V odd = Channels == 2 ? words : times(words >> 8, V(as<uint32_t>(alpha) | 0xff0000));
  return Bytes(times(words & 0xff, alpha) >> 8 | (odd & 0xff00));
}

template <int Channels>
PYACL_INLINE Bytes divided(Bytes pixels) {
  const auto byte = [&](int index)
                        PYACL_INLINED { return as<int32_t>(as<uint32_t>(pixels) >> 8 * index & 0xff); };
  Vec<uint32_t> results = as<uint32_t>(pixels) & (Channels == 2 ? 0xff00ff00 : 0xff000000);
  PYACL_UNROLL
  for (int first = 0; first < 4; first += Channels) {
    const Vec<float> alpha = convert<float>(byte(first + Channels - 1));
    const Vec<float> gain = 255 / (alpha == 0 ? splat(255.0f) : alpha);
    PYACL_UNROLL
    for (int index = first; index < first + Channels - 1; ++index) {
      // Quotients are whole, or at least 1/255 away from that.
      const Vec<float> quotient = fma(convert<float>(byte(index)), gain, splat(1.0f / 512));
      results |= as<uint32_t>(convert<int32_t>(min(quotient, splat(255.0f)))) << 8 * index;
    }
  }
  return Bytes(results);
}

template <Bytes (*Weigh)(Bytes)>
int64_t weigh_vectors(const uint8_t* source, uint8_t* target, int64_t bytes) {
  int64_t at = 0;
  for (; at + kVectorBytes <= bytes; at += kVectorBytes) {
    prefetch(source + at, tuning::kPrefetchFar);
    store(target + at, Weigh(load(source + at)));
  }
  return at;
}

template <int Channels>
constexpr int pixels_alpha(int lane, int lanes) {
  return std::min(lane | (Channels - 1), lanes - 1);
}

// A step is a vector of pixels, or the two vectors of one.
template <class Real, int Channels, bool Multiplies>
int64_t weigh_real_vectors(const ScalePlan& plan, std::byte* bytes, int64_t count) {
  using V = Vec<Real>;
  constexpr int lanes = kLanes<Real>, step = std::max(lanes, Channels);
  const auto unit = Real(plan.alpha_unit);
  const bool is_real = Multiplies || is_float(plan.output.dtype);
  const auto is_alpha = (iota<SignedOfSize<sizeof(Real)>>() + (step - lanes)) % Channels == Channels - 1;
  Real* values = reinterpret_cast<Real*>(bytes);
  for (int64_t left = count; left >= step; left -= step, values += step) {
    const V last = load(values + step - lanes), carried = shuffle<pixels_alpha<Channels>>(last, last);
    const V alpha = Multiplies || unit == 1 ? carried : carried / unit;
    const auto has_colour = is_real ? alpha != 0 : alpha > Real(kLeastAlpha);
    const auto weighed = [&](V v) PYACL_INLINED {
      return has_colour ? (Multiplies ? v * alpha : v / alpha) : V{};
    };
    if (step > lanes) store(values, weighed(load(values)));
    store(values + step - lanes, is_alpha ? (Multiplies ? alpha * unit : alpha) : weighed(last));
  }
  return count - count % step;
}

template <class Real, int Channels>
constexpr auto real_loop(bool multiplies) {
  return multiplies ? weigh_real_vectors<Real, Channels, true> : weigh_real_vectors<Real, Channels, false>;
}

}  // namespace

int64_t weigh_by_alpha(bool multiplies, int64_t channels, const uint8_t* source, uint8_t* target,
                       int64_t bytes) {
  if (channels == 2)
    return (multiplies ? weigh_vectors<multiplied<2>> : weigh_vectors<divided<2>>)(source, target, bytes);
  if (channels == 4)
    return (multiplies ? weigh_vectors<multiplied<4>> : weigh_vectors<divided<4>>)(source, target, bytes);
  return 0;
}

int64_t weigh_reals(bool multiplies, const ScalePlan& plan, std::byte* values, int64_t count) {
  const bool is_single = plan.working_dtype == DType::f32;
  if (plan.alpha_channels == 2)
    return (is_single ? real_loop<float, 2> : real_loop<double, 2>)(multiplies)(plan, values, count);
  if (plan.alpha_channels == 4)
    return (is_single ? real_loop<float, 4> : real_loop<double, 4>)(multiplies)(plan, values, count);
  return 0;
}

}  // namespace pyacl::cpu::PYACL_TARGET
