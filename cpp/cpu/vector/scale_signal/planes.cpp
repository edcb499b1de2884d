#include "cpu/vector/scale_signal/planes.h"

#include "core/quant.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

// Adding it leaves a whole number from -2^51 to 2^51, rounded to even, in the low bits of a double.
constexpr double kWholeMaker = 0x1.8p52;

template <class Real, class T>
PYACL_INLINE Vec<Real> read_vector(const T* source) {
  if constexpr (std::is_same_v<T, Real>) {
    return load(source);
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return load_float(source) - 128;
  } else if constexpr (std::is_same_v<Real, float>) {
    return load_float(source);
  } else if constexpr (sizeof(T) == 4) {
    constexpr uint32_t flip = std::is_signed_v<T> ? 0 : 1u << 31;
    return to_double(as<int32_t>(load_as<Vec<uint32_t, kLanes<double>>>(source) ^ flip)) + double(flip);
  } else {
    // Each half is exact in a double, so their sum rounds once.
    constexpr uint64_t flip = std::is_signed_v<T> ? uint64_t{1} << 63 : 0;
    const Vec<uint64_t> bits = load_as<Vec<uint64_t>>(source) ^ flip;
    const Vec<double> high = as<double>(bits >> 32 | as<uint64_t>(splat(0x1p84))),
                      low = as<double>((bits & 0xffffffff) | as<uint64_t>(splat(0x1p52)));
    return high - (0x1p84 + 0x1p52 + double(flip)) + low;
  }
}

template <class T, class V>
PYACL_INLINE void write_vector(T* target, V v, [[maybe_unused]] Lane<V> nudge) {
  if constexpr (std::is_same_v<T, Lane<V>>) {
    store(target, v);
  } else if constexpr (sizeof(T) == 1) {
    store_float(target, v + (nudge + (std::is_signed_v<T> ? 0 : 128)));
  } else if constexpr (std::is_same_v<Lane<V>, float>) {
    store_float(target, v);
  } else if constexpr (sizeof(T) == 4) {
    using Limits = std::numeric_limits<T>;
    const auto bits =
        as<int32_t>(min(max(v, splat<double>(Limits::min())), splat<double>(Limits::max())) + kWholeMaker);
    const auto lows = every_second<0>(bits, bits);
    std::memcpy(target, &lows, kLanes<double> * sizeof(T));
  } else {
    if (!std::is_signed_v<T>) v = max(v, V{});
    if (!any(max(v, -v) >= 0x1p51))
      return store(target, as<int64_t>(v + kWholeMaker) - as<int64_t>(splat(kWholeMaker)));
    const V whole = round_even(v);
    for (int lane = 0; lane < kLanes<double>; ++lane) target[lane] = saturate<T>(whole[lane]);
  }
}

template <class Real, class T>
void read_elements(const std::byte* elements, int64_t count, Real* reals) {
  const T* source = reinterpret_cast<const T*>(elements);
  int64_t i = 0;
  for (; i + 4 * kLanes<Real> <= count; i += 4 * kLanes<Real>) {
    PYACL_UNROLL
    for (int v = 0; v < 4; ++v)
      store(reals + i + v * kLanes<Real>, read_vector<Real>(source + i + v * kLanes<Real>));
  }
  for (; i + kLanes<Real> <= count; i += kLanes<Real>) store(reals + i, read_vector<Real>(source + i));
  if (i == count) return;
  T rest[kLanes<Real>] = {};
  copy_few<sizeof rest / 2>(rest, source + i, (count - i) * sizeof(T));
  store(reals + i, read_vector<Real>(rest));
}

template <class Real, class T>
void write_elements(const Real* reals, int64_t count, Real nudge, std::byte* elements) {
  T* target = reinterpret_cast<T*>(elements);
  int64_t i = 0;
  if constexpr (sizeof(T) == 1) {  // narrowing costs a whole vector no more than a quarter
    const Real offset = nudge + (std::is_signed_v<T> ? 0 : 128);
    const auto levels = [&](int v) PYACL_INLINED {
      return round_to_int(load(reals + i + v * kLanes<Real>) + offset);
    };
    for (; i + kLanes<T> <= count; i += kLanes<T>)
      store(target + i,
            narrow<T>(narrow<int16_t>(levels(0), levels(1)), narrow<int16_t>(levels(2), levels(3))));
  }
  for (; i + kLanes<Real> <= count; i += kLanes<Real>) write_vector(target + i, load(reals + i), nudge);
  if (i == count) return;
  T rest[kLanes<Real>];
  write_vector(rest, load(reals + i), nudge);
  copy_few<sizeof rest / 2>(target + i, rest, (count - i) * sizeof(T));
}

// Three vectors of pixels hold each channel once in every lane, as 3 shares no factor with the lanes. So a
// channel is two blends and a shuffle away.
//   r0 g0 b0 r1,  g1 b1 r2 g2,  b2 r3 g3 b3  ->  r0 r3 r2 r1  ->  r0 r1 r2 r3
template <int Vector, int Channel>
constexpr int blend_channel(int lane, int lanes) {
  return (Vector * lanes + lane) % 3 == Channel ? lanes + lane : lane;
}

template <int Channel>
constexpr int gather_channel(int lane, int lanes) {
  return (3 * lane + Channel) % lanes;
}

template <int Channel>
constexpr int scatter_channel(int lane, int lanes) {
  int pixel = 0;
  while (gather_channel<Channel>(pixel, lanes) != lane) ++pixel;
  return pixel;
}

template <int Channel, class V>
PYACL_INLINE V channel_of_three(const V* v) {
  const V mixed = shuffle<blend_channel<2, Channel>>(shuffle<blend_channel<1, Channel>>(v[0], v[1]), v[2]);
  return shuffle<gather_channel<Channel>>(mixed, mixed);
}

template <int Vector, class V>
PYACL_INLINE V vector_of_three(const V* scattered) {
  return shuffle<blend_channel<Vector, 2>>(shuffle<blend_channel<Vector, 1>>(scattered[0], scattered[1]),
                                           scattered[2]);
}

template <class V>
PYACL_INLINE void unzip_pair(V a, V b, V& even, V& odd) {
  even = every_second<0>(a, b), odd = every_second<1>(a, b);
}

template <class V>
PYACL_INLINE void zip_pair(V a, V b, V& low, V& high) {
  low = zip<0>(a, b), high = zip<1>(a, b);
}

template <int Channels, class Real>
void split(const Real* pixels, int64_t count, Real* planes, int64_t plane_stride) {
  for (int64_t i = 0; i < count; i += kLanes<Real>) {
    Vec<Real> v[Channels], result[Channels];
    PYACL_UNROLL
    for (int c = 0; c < Channels; ++c) v[c] = load(pixels + i * Channels + c * kLanes<Real>);
    if constexpr (Channels == 2) {
      unzip_pair(v[0], v[1], result[0], result[1]);
    } else if constexpr (Channels == 3) {
      result[0] = channel_of_three<0>(v), result[1] = channel_of_three<1>(v),
      result[2] = channel_of_three<2>(v);
    } else {
      unzip_pair(v[0], v[1], v[0], v[1]), unzip_pair(v[2], v[3], v[2], v[3]);
      unzip_pair(v[0], v[2], result[0], result[2]), unzip_pair(v[1], v[3], result[1], result[3]);
    }
    PYACL_UNROLL
    for (int c = 0; c < Channels; ++c) store(planes + c * plane_stride + i, result[c]);
  }
}

template <int Channels, class Real>
void join(const Real* planes, int64_t plane_stride, int64_t count, Real* pixels) {
  for (int64_t i = 0; i < count; i += kLanes<Real>) {
    Vec<Real> v[Channels], result[Channels];
    PYACL_UNROLL
    for (int c = 0; c < Channels; ++c) v[c] = load(planes + c * plane_stride + i);
    if constexpr (Channels == 2) {
      zip_pair(v[0], v[1], result[0], result[1]);
    } else if constexpr (Channels == 3) {
      v[0] = shuffle<scatter_channel<0>>(v[0], v[0]);
      v[1] = shuffle<scatter_channel<1>>(v[1], v[1]);
      v[2] = shuffle<scatter_channel<2>>(v[2], v[2]);
      result[0] = vector_of_three<0>(v), result[1] = vector_of_three<1>(v), result[2] = vector_of_three<2>(v);
    } else {
      zip_pair(v[0], v[2], v[0], v[2]), zip_pair(v[1], v[3], v[1], v[3]);
      zip_pair(v[0], v[1], result[0], result[1]), zip_pair(v[2], v[3], result[2], result[3]);
    }
    PYACL_UNROLL
    for (int c = 0; c < Channels; ++c) store(pixels + i * Channels + c * kLanes<Real>, result[c]);
  }
}

}  // namespace

template <class Real>
Conversion<Real>::Conversion(DType dtype) : read(), write() {
  with_type(dtype, [this](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr ((sizeof(T) <= 2 || std::is_same_v<T, float>) == std::is_same_v<Real, float>)
      read = read_elements<Real, T>, write = write_elements<Real, T>;
  });
}

template <class Real>
void split_channels(const Real* pixels, int channels, int64_t count, Real* planes, int64_t plane_stride) {
  (channels == 2   ? split<2, Real>
   : channels == 3 ? split<3, Real>
                   : split<4, Real>)(pixels, count, planes, plane_stride);
}

template <class Real>
void join_channels(const Real* planes, int64_t plane_stride, int channels, int64_t count, Real* pixels) {
  (channels == 2   ? join<2, Real>
   : channels == 3 ? join<3, Real>
                   : join<4, Real>)(planes, plane_stride, count, pixels);
}

template struct Conversion<float>;
template struct Conversion<double>;
template void split_channels(const float*, int, int64_t, float*, int64_t);
template void split_channels(const double*, int, int64_t, double*, int64_t);
template void join_channels(const float*, int64_t, int, int64_t, float*);
template void join_channels(const double*, int64_t, int, int64_t, double*);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
