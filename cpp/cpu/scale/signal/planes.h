// Between a signal's pixels and planes of reals, one for each channel.
#pragma once

#include "core/tensor.h"
#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

constexpr int kMaxPlanes = 4;

// 8-bit levels, as their distance from the middle one. Reals are touched in whole vectors, and bytes exactly.
void read_levels(DType dtype, const std::byte* bytes, int64_t count, float* reals);
void write_levels(DType dtype, const float* reals, int64_t count, float nudge,
                  std::byte* bytes);  // adds `nudge`

// Splitting and joining touch whole vectors of pixels, of 2 to kMaxPlanes channels.
template <class Real>
void split_channels(const Real* pixels, int channels, int64_t count, Real* planes, int64_t plane_stride);
template <class Real>
void join_channels(const Real* planes, int64_t plane_stride, int channels, int64_t count, Real* pixels);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
