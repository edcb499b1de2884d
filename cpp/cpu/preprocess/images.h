// The images of preprocess, on the host.
#pragma once

#include "cpu/arrays/array.h"
#include "plan/preprocess.h"

namespace pyacl::cpu {

// How an image lies. Those of one form share their kernels.
struct ImageForm {
  Tensor upright;  // its channels are `inner`
  bool has_alpha;
  std::optional<Chroma> chroma;

  // What is scaled: the image as it is stored, with `held` channels, of which the image's channel `i` is
  // `first_channel + i * channel_step`.
  Orientation orientation{};
  int64_t held = 0, first_channel = 0, channel_step = 1;
  bool is_planar = false;
  bool is_gathered = false;  // whether kernels cannot address it

  auto fields() const {
    return std::tuple(upright.size, upright.inner, has_alpha, chroma.has_value(),
                      chroma.value_or(Chroma{}).fields(), orientation.flips, orientation.transposes, held,
                      first_channel, channel_step, is_planar, is_gathered);
  }
};

struct Image {
  ImageForm form;
  Array pixels;  // (H, W, held), or with chroma the luma as (H, W, 1)
  Array u, v;    // like the luma

  // `stored` is (H, W, C). One channel stands for as many as the plan takes.
  static Image of_pixels(const PreprocessPlan& plan, const Array& stored, Orientation orientation,
                         bool has_alpha);
  // Planes are quicker to make than pixels, unless they go straight to a result of pixels.
  static Image of_yuv(const Array& y, const Array& u, const Array& v, Chroma chroma, Orientation orientation,
                      bool as_pixels);

  // The pixels as kernels address them. The form must not be gathered.
  View view() const;

  // Writes a rectangle of the held channels, as planes or as pixels. Strides are the target's to choose.
  void read(Range rows, Range columns, const View& target) const;
};

}  // namespace pyacl::cpu
