#include "cpu/scale/signal/planes.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

template <class T>
constexpr float kMiddle = std::is_signed_v<T> ? 0 : 128;

template <class T>
void read_elements(const std::byte* bytes, int64_t count, float* reals) {
  constexpr int lanes = kLanes<float>;
  const T* source = reinterpret_cast<const T*>(bytes);
  int64_t i = 0;
  for (; i + 4 * lanes <= count; i += 4 * lanes) {
    PYACL_UNROLL
    for (int v = 0; v < 4; ++v) store(reals + i + v * lanes, load_float(source + i + v * lanes) - kMiddle<T>);
  }
  for (; i + lanes <= count; i += lanes) store(reals + i, load_float(source + i) - kMiddle<T>);
  if (i == count) return;
  T rest[lanes] = {};
  copy_few<lanes / 2>(rest, source + i, count - i);
  store(reals + i, load_float(rest) - kMiddle<T>);
}

template <class T>
void write_elements(const float* reals, int64_t count, float nudge, std::byte* bytes) {
  constexpr int lanes = kLanes<float>;
  T* target = reinterpret_cast<T*>(bytes);
  const float offset = nudge + kMiddle<T>;
  int64_t i = 0;
  // Narrowing costs a whole vector no more than a quarter.
  const auto levels = [&](int v) PYACL_INLINED { return round_to_int(load(reals + i + v * lanes) + offset); };
  for (; i + kLanes<T> <= count; i += kLanes<T>)
    store(target + i,
          narrow<T>(narrow<int16_t>(levels(0), levels(1)), narrow<int16_t>(levels(2), levels(3))));
  for (; i + lanes <= count; i += lanes) store_narrow(target + i, levels(0));
  if (i == count) return;
  T rest[lanes];
  store_narrow(rest, levels(0));
  copy_few<lanes / 2>(target + i, rest, count - i);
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
  even = every_second<0>(a, b);
  odd = every_second<1>(a, b);
}

template <class V>
PYACL_INLINE void zip_pair(V a, V b, V& low, V& high) {
  low = zip<0>(a, b);
  high = zip<1>(a, b);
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
      result[0] = channel_of_three<0>(v);
      result[1] = channel_of_three<1>(v);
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
      result[0] = vector_of_three<0>(v);
      result[1] = vector_of_three<1>(v);
      result[2] = vector_of_three<2>(v);
    } else {
      zip_pair(v[0], v[2], v[0], v[2]), zip_pair(v[1], v[3], v[1], v[3]);
      zip_pair(v[0], v[1], result[0], result[1]), zip_pair(v[2], v[3], result[2], result[3]);
    }
    PYACL_UNROLL
    for (int c = 0; c < Channels; ++c) store(pixels + i * Channels + c * kLanes<Real>, result[c]);
  }
}

}  // namespace

void read_levels(DType dtype, const std::byte* bytes, int64_t count, float* reals) {
  (dtype == DType::i8 ? read_elements<int8_t> : read_elements<uint8_t>)(bytes, count, reals);
}

void write_levels(DType dtype, const float* reals, int64_t count, float nudge, std::byte* bytes) {
  (dtype == DType::i8 ? write_elements<int8_t> : write_elements<uint8_t>)(reals, count, nudge, bytes);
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

template void split_channels(const float*, int, int64_t, float*, int64_t);
template void split_channels(const double*, int, int64_t, double*, int64_t);
template void join_channels(const float*, int64_t, int, int64_t, float*);
template void join_channels(const double*, int64_t, int, int64_t, double*);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
