// Preprocess: each image is scaled onto its place on a canvas, whose pixels are then normalised and stored.
#pragma once

#include <optional>

#include "plan/picture.h"
#include "plan/scale.h"

namespace pyacl {

PYACL_NAMED_ENUM(Fit, stretch, crop, letterbox)
PYACL_NAMED_ENUM(FitLike, torchvision, transformers, ultralytics)

// Here an image's axes are indexed by kHeight and kWidth. The depth's entry is not read.
using ImageBox = std::optional<PerAxis<Interval>>;

// What decides where an image lands.
struct Framing {
  PerAxis<int64_t> canvas{1, 1, 1};
  Fit fit = Fit::stretch;
  std::optional<int64_t> resize;
  std::optional<Like> like;
  std::optional<FitLike> fit_like;
};

void check_framing(const Framing& framing);

// What is `shown` of the source is scaled to `scaled` pixels, of which those in `kept` land on `canvas`.
struct AxisPlacement {
  Interval shown{0, 1};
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
  int64_t channels = 1;       // of the input
  bool planar_output = true;  // NCHW, or else NHWC
  bool has_boxes = false;
  std::vector<int64_t> sources;           // the input's channel for each of the output's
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
  std::vector<Element> border_value;  // as the spec has it

  Element border_of(int64_t input_channel) const;

  bool keeps_integers() const { return !normalises && !is_float(input_dtype) && !is_float(output.dtype); }

  // Whether a scaled element is stored as it is.
  bool keeps_elements() const { return !normalises && input_dtype == output.dtype; }

  // The definition above, for one element. For 8-bit input a back end may tabulate it.
  Element convert(Element value, const OutputChannel& channel) const;

  // The plan for images whose channel `i` lies at `first + i * step`.
  PreprocessPlan for_channels_at(int64_t first, int64_t step) const;
};

PreprocessPlan plan_preprocess(const PreprocessSpec& spec);

// The conversion of scaled pixels alone. Input and output each have their channels in `outer` or in `inner`.
// The input is scratch: the planes of a row follow one another, and kSlackPixels more may be read.
struct ConversionPlan : Plan {
  static constexpr int kSlackPixels = 32;
  PreprocessPlan batch;
};

// One size of upright image. `scale` reads the crop `source` of it, and its output covers `canvas`. What of
// that crop lies outside the image is border, and the rest of the canvas is margin.
struct ImagePlan {
  ScalePlan scale;  // of one channel
  PerAxis<Range> source, canvas;
  bool weighs_alpha;  // before and after `scale`, as Pillow does with bytes. Without a preset, `scale` does
};

// `image` has its channels in `inner`. With `has_alpha`, the last is alpha, unless the preset's library has
// none.
ImagePlan plan_image(const PreprocessPlan& plan, const Tensor& image, const ImageBox& box, bool has_alpha);

// The same for an image that is placed already. `has_box` is whether what is shown may be other than all of
// it.
ImagePlan plan_image(const PreprocessPlan& plan, const Tensor& image, const PerAxis<AxisPlacement>& placed,
                     bool has_box, bool has_alpha);

// One axis of an image, as plain numbers from which a device works out what plan_image gives.
struct ImageAxisRule {
  ExactRule rule;
  double step;
  int64_t scaled, most_taps;
  Range source, kept, canvas;  // `rule` counts from the start of `source`
};

// Nothing under a preset, if an axis may have no pass, or where taps are so many that formats are unusual.
std::optional<PerAxis<ImageAxisRule>> image_rules(const PreprocessPlan& plan, const PerAxis<int64_t>& size,
                                                  const ImageBox& box);

}  // namespace pyacl
