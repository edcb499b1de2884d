// What may lie between a picture's memory and its pixels: an orientation, YUV, and alpha.
#pragma once

#include <algorithm>
#include <cmath>
#include <tuple>

#include "plan/plan.h"

namespace pyacl {

// The upright image is the stored one, flipped and then transposed.
struct Orientation {
  PerAxis<bool> flips{};
  bool transposes = false;

  static Orientation of_exif(int code) {
    if (code < 1 || code > 8) fail<ValueError>("orientation is ", code, "; it must be from 1 to 8");
    return {{false, code == 3 || code == 4 || code == 6 || code == 7, code == 2 || code == 3 || code >= 7},
            code >= 5};
  }

  // From the stored image's to the upright one's, or back.
  template <class T>
  PerAxis<T> reorder(PerAxis<T> values) const {
    if (transposes) std::swap(values[kHeight], values[kWidth]);
    return values;
  }
};

PYACL_NAMED_ENUM(Matrix, bt601, bt709, bt2020)

// What a frame's samples mean, and how they lie.
struct Chroma {
  Matrix matrix;
  bool full_range;
  int row_shift, column_shift;  // 1 where two pixels share a sample
  int bits = 8;                 // more lie in the low end of a uint16

  DType dtype() const { return bits > 8 ? DType::u16 : DType::u8; }
  auto fields() const { return std::tuple(matrix, full_range, row_shift, column_shift, bits); }
};

// From YUV to RGB bytes in 16-bit arithmetic, with five bits after the point. Samples are first shifted up to
// fill 16 bits.
struct YuvRule {
  static constexpr int kFractionBits = 5;
  int16_t least_luma, bias, luma, red_of_v, green_of_u, green_of_v, blue_of_u;
  int spare_bits;

  explicit YuvRule(const Chroma& chroma);

  std::array<uint8_t, 3> rgb(int y, int u, int v) const {
    const auto times = [](int a, int b) { return (a * b + (1 << 14)) >> 15; };
    const auto filled = [this](int sample) { return std::min(sample, 0xffff >> spare_bits) << spare_bits; };
    const int grey = bias + times(std::max(filled(y) / 2, least_luma * 128), luma);
    const auto level = [=](int colour) {
      return uint8_t(std::clamp((grey + colour) >> kFractionBits, 0, 255));
    };
    u = filled(u) - 0x8000;
    v = filled(v) - 0x8000;
    return {level(times(v, red_of_v)), level(times(u, green_of_u) + times(v, green_of_v)),
            level(times(u, blue_of_u))};
  }
};

// The samples that come nearest to those levels of red, green and blue.
std::array<Element, 3> yuv_of(const Chroma& chroma, std::array<double, 3> rgb);

// Pillow's way into and out of premultiplied bytes.
inline uint8_t times_alpha(int colour, int alpha) { return uint8_t((colour * alpha + 128) * 257 >> 16); }
inline uint8_t over_alpha(int colour, int alpha) {
  return uint8_t(alpha == 0 ? colour : std::min(255 * colour / alpha, 255));
}

// Of a rounded weight's bits after the point, those in its high int16 digit.
constexpr int kHighWeightBits = 14;

// An integer result with less alpha than this has no colour. It is over any back end's rounding errors.
constexpr double kLeastAlpha = 0x1p-31;

}  // namespace pyacl
