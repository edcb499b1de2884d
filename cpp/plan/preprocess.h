// Preprocess: each image is scaled onto its place on a canvas, whose pixels are then normalised and stored.
#pragma once

#include <optional>

#include "plan/scale.h"

namespace pyacl {

PYACL_NAMED_ENUM(Fit, stretch, crop, letterbox)

// Here an image's axes are indexed by kHeight and kWidth. The depth's entry is not read.
using ImageBox = std::optional<PerAxis<Interval>>;

// What decides where an image lands.
struct Framing {
  PerAxis<int64_t> canvas{1, 1, 1};
  Fit fit = Fit::stretch;
  std::optional<int64_t> resize;
  std::optional<Like> like;
};

void check_framing(const Framing& framing);

// The source, or its box, is scaled to `scaled` pixels, of which those in `kept` land on `canvas`.
struct AxisPlacement {
  int64_t scaled = 1;
  Range kept{0, 1}, canvas{0, 1};
  double scale = 1, offset = 0;  // canvas coordinate = source coordinate * scale + offset
};

PerAxis<AxisPlacement> place(const Framing& framing, const PerAxis<int64_t>& source, const ImageBox& box);

// What the caller gave for a whole batch. A list has one value, or one per channel.
struct PreprocessSpec {
  Framing framing;
  Method method = Method::linear;
  std::optional<bool> antialias;
  DType input_dtype = DType::u8, output_dtype = DType::f32;
  int64_t channels = 1;
  bool planar_output = true;  // NCHW, or else NHWC
  bool swap_rb = false;
  std::vector<Element> border_value{{}};  // in the input's order of channels
  std::optional<double> rescale;
  std::vector<double> mean{0}, std{1};  // in the output's order
  std::optional<Quant> out_quant;
};

struct OutputChannel {
  int64_t source;  // the input's channel
  float mean, std;
  Element border;  // fills the margins: the border value, already normalised and stored
};

// What the images of a batch share. A scaled element `v`, of the input's dtype, becomes
//   y = (float32(v) * rescale - mean) / std
// in three float32 operations, each correctly rounded and none fused. A float dtype stores y, rounded once
// more for halves. An integer one stores saturate(round_half_even(y / quant.scale) + quant.zero_point), or
// the zero point for NaN, just as quantize does. So integer results have the same bits everywhere.
// With nothing to normalise, an integer is only saturated to an integer dtype.
struct PreprocessPlan {
  Framing framing;
  Method method;
  std::optional<bool> antialias;  // as plan_scale gets it
  DType input_dtype;
  Tensor output;  // one image: channels are `outer` if planar, or else `inner`
  float rescale;
  Quant quant;
  bool normalises;
  std::vector<OutputChannel> channels;

  bool keeps_integers() const { return !normalises && !is_float(input_dtype) && !is_float(output.dtype); }

  // The definition above, for one element. For 8-bit input a back end may tabulate it.
  Element convert(Element value, const OutputChannel& channel) const;

  // The plan for images whose channels lie in memory in reverse.
  PreprocessPlan for_reversed_channels() const;
};

PreprocessPlan plan_preprocess(const PreprocessSpec& spec);

// The conversion of scaled pixels alone. Input and output each have their channels in `outer` or in `inner`.
// The input is scratch: the planes of a row follow one another, and kSlackPixels more may be read.
struct ConversionPlan : Plan {
  static constexpr int kSlackPixels = 32;
  PreprocessPlan batch;
};

// One size of image. `scale` reads the crop `source` of it, and its output covers `canvas`.
// The rest of the canvas is margin. `scale` has outer = 1, so the caller runs it once per plane.
struct ImagePlan {
  ScalePlan scale;
  PerAxis<Range> source, canvas;
};

// `image` has its channels in `outer` (planes) or in `inner`. Images of one batch may differ in that.
ImagePlan plan_image(const PreprocessPlan& plan, const Tensor& image, const ImageBox& box);

}  // namespace pyacl
