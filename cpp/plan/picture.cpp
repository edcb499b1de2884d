#include "plan/picture.h"

#include "core/convert.h"

namespace pyacl {
namespace {

struct Standard {
  double red, blue, green;               // their shares of the luma
  double black, luma_gain, chroma_gain;  // from samples of 8 bits to levels

  explicit Standard(const Chroma& chroma) {
    constexpr double kRedAndBlue[][2] = {{0.299, 0.114}, {0.2126, 0.0722}, {0.2627, 0.0593}};
    red = kRedAndBlue[int(chroma.matrix)][0];
    blue = kRedAndBlue[int(chroma.matrix)][1];
    green = 1 - red - blue;
    const double greatest = 256 - std::ldexp(1.0, 8 - chroma.bits);
    black = chroma.full_range ? 0 : 16;
    luma_gain = 255 / (chroma.full_range ? greatest : 219);
    chroma_gain = 255 / (chroma.full_range ? greatest : 224);
  }
};

}  // namespace

YuvRule::YuvRule(const Chroma& chroma) : spare_bits(16 - chroma.bits) {
  const Standard of(chroma);
  const auto word = [](double value) { return int16_t(std::lround(value)); };
  const double swing = 8192 * of.chroma_gain;
  least_luma = word(chroma.matrix == Matrix::bt601 && chroma.bits == 8 ? of.black : 0);  // as OpenCV clips it
  bias = word(16 - 32 * of.black * of.luma_gain);
  luma = word(8192 * of.luma_gain);
  red_of_v = word(swing * (1 - of.red));
  green_of_u = word(-swing * (1 - of.blue) * of.blue / of.green);
  green_of_v = word(-swing * (1 - of.red) * of.red / of.green);
  blue_of_u = word(swing * (1 - of.blue));
}

std::array<Element, 3> yuv_of(const Chroma& chroma, std::array<double, 3> rgb) {
  const Standard of(chroma);
  const double grey = of.red * rgb[0] + of.green * rgb[1] + of.blue * rgb[2];
  const auto stored = [&](double sample) {
    return converted(std::ldexp(sample, chroma.bits - 8), chroma.dtype());
  };
  return {stored(of.black + grey / of.luma_gain),
          stored(128 + (rgb[2] - grey) / (2 - 2 * of.blue) / of.chroma_gain),
          stored(128 + (rgb[0] - grey) / (2 - 2 * of.red) / of.chroma_gain)};
}

}  // namespace pyacl
