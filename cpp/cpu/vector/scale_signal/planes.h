// Between a signal's pixels and planes of reals, one for each channel.
#pragma once

#include "core/tensor.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

constexpr int kMaxPlanes = 4;

// Reals are touched in whole vectors, and elements exactly. Bytes become their distance from the middle
// level.
template <class Real>
struct Conversion {
  explicit Conversion(DType dtype);

  void (*read)(const std::byte* elements, int64_t count, Real* reals);
  void (*write)(const Real* reals, int64_t count, Real nudge, std::byte* elements);  // adds `nudge` to bytes
};

// Both touch whole vectors of pixels, of 2 to kMaxPlanes channels.
template <class Real>
void split_channels(const Real* pixels, int channels, int64_t count, Real* planes, int64_t plane_stride);
template <class Real>
void join_channels(const Real* planes, int64_t plane_stride, int channels, int64_t count, Real* pixels);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
