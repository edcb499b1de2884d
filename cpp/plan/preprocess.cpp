#include "plan/preprocess.h"

#include <algorithm>
#include <cmath>

#include "plan/scale/rules.h"

namespace pyacl {
namespace {

template <class T>
T for_channel(const std::vector<T>& values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

template <class T>
void check_count(const std::vector<T>& values, int64_t channels, const char* argument) {
  if (values.size() == 1 || int64_t(values.size()) == channels) return;
  fail<ValueError>(argument, " has ", values.size(), " values for images of ", channels,
                   " channels; give one, or one per channel");
}

void check_float32(double value, const char* argument) {
  if (!(std::fabs(value) <= std::numeric_limits<float>::max()))
    fail<ValueError>(argument, " is ", value, "; it must be a finite float32");
}

void check_normalisation(const PreprocessSpec& spec) {
  check_count(spec.mean, spec.channels, "mean");
  check_count(spec.std, spec.channels, "std");
  check_float32(spec.rescale.value_or(1), "rescale");
  for (double mean : spec.mean) check_float32(mean, "mean");
  for (double deviation : spec.std) {
    check_float32(deviation, "std");
    if (!(float(deviation) > 0)) fail<ValueError>("std is ", deviation, "; it must be a positive float32");
  }
  const bool small = !spec.std.empty() && *std::max_element(spec.std.begin(), spec.std.end()) < 1;
  if (small && !spec.rescale && spec.input_dtype == DType::u8)
    fail<ValueError>("std is ", spec.std[0],
                     ", which is meant for values from 0 to 1, but uint8 images reach "
                     "255; pass rescale=1/255, or rescale=1 if this is intended");
}

void check_margins(const PreprocessSpec& spec) {
  check_count(spec.border_value, spec.channels, "border_value");
  const Framing& framing = spec.framing;
  const int64_t longer_side = std::max(framing.canvas[kHeight], framing.canvas[kWidth]);
  if (framing.fit == Fit::letterbox || framing.resize.value_or(longer_side) < longer_side) return;
  for (const Element element : spec.border_value)
    if (const double value = element.as_double(spec.input_dtype); value != 0)
      fail<ValueError>("border_value=", value, " has no margin to fill; it is for fit=\"letterbox\"");
}

// The taps of the whole scaled axis are worked out, however little of it is kept.
void check_cut(const AxisPlacement& placed, int64_t size) {
  const int64_t limit = std::max({int64_t{1} << 22, size, 4 * placed.kept.size()});
  if (placed.scaled > limit)
    fail<ValueError>("fit=\"crop\" would scale an axis of ", size, " to ", placed.scaled, " and keep ",
                     placed.kept.size(), "; the limit is ", limit, ", so pass a box instead");
}

bool normalises(const PreprocessSpec& spec) {
  const auto differs = [](const std::vector<double>& values, double plain) {
    return std::any_of(values.begin(), values.end(), [=](double value) { return value != plain; });
  };
  const Quant quant = spec.out_quant.value_or(Quant{});
  return spec.rescale.value_or(1) != 1 || differs(spec.mean, 0) || differs(spec.std, 1) || quant.scale != 1 ||
         quant.zero_point != 0;
}

std::optional<bool> antialias_of(const PreprocessSpec& spec) {
  if (spec.method == Method::nearest || spec.method == Method::area) return std::nullopt;
  return spec.antialias.value_or(rules_of(spec.framing.like).has_antialias);
}

ScaleSpec scale_spec(const PreprocessPlan& plan, const Tensor& plane, const PerAxis<int64_t>& size) {
  ScaleSpec spec;
  spec.input = plane;
  spec.size = size;
  spec.method = plan.method;
  spec.antialias = plan.antialias;
  spec.like = plan.framing.like;
  return spec;
}

}  // namespace

Element PreprocessPlan::convert(Element element, const OutputChannel& channel) const {
  __int128 whole = 0;
  const float value = with_type(input_dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) whole = element.as<T>();
    return float(element.as<T>());
  });
  const float normalised = (value * rescale - channel.mean) / channel.std;
  return with_type(output.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (keeps_integers()) return Element::of(T(std::clamp<__int128>(whole, Limits::min(), Limits::max())));
      const float level = std::nearbyint(normalised / quant.scale);
      return Element::of(saturate<T>((level == level ? double(level) : 0) + quant.zero_point));
    } else {
      return Element::of(T(normalised));
    }
  });
}

PreprocessPlan PreprocessPlan::for_reversed_channels() const {
  PreprocessPlan plan = *this;
  for (OutputChannel& channel : plan.channels) channel.source = int64_t(channels.size()) - 1 - channel.source;
  return plan;
}

PreprocessPlan plan_preprocess(const PreprocessSpec& spec) {
  check_framing(spec.framing);
  check_normalisation(spec);
  check_margins(spec);
  if (spec.output_dtype == DType::boolean)
    fail<TypeError>("dtype is bool; it must be a floating-point or an integer dtype");
  if (spec.swap_rb && spec.channels < 3)
    fail<ValueError>("swap_rb=True needs three channels or more, and the images have ", spec.channels);

  PreprocessPlan plan{spec.framing,
                      spec.method,
                      antialias_of(spec),
                      spec.input_dtype,
                      {spec.output_dtype, 1, spec.framing.canvas, 1},
                      float(spec.rescale.value_or(1)),
                      spec.out_quant.value_or(Quant{}),
                      normalises(spec),
                      {}};
  (spec.planar_output ? plan.output.outer : plan.output.inner) = spec.channels;
  check_tensor(plan.output, "result");
  scale_output(scale_spec(plan, {spec.input_dtype}, {1, 1, 1}));  // refuses what `like` lacks
  for (int64_t index = 0; index < spec.channels; ++index) {
    const int64_t source = spec.swap_rb && index < 3 ? 2 - index : index;
    OutputChannel channel{
        source, float(for_channel(spec.mean, index)), float(for_channel(spec.std, index)), {}};
    channel.border = plan.convert(for_channel(spec.border_value, source), channel);
    plan.channels.push_back(channel);
  }
  return plan;
}

ImagePlan plan_image(const PreprocessPlan& plan, const Tensor& image, const ImageBox& box) {
  const PerAxis<AxisPlacement> placed = place(plan.framing, image.size, box);
  for (int axis : {kHeight, kWidth}) check_cut(placed[axis], image.size[axis]);
  // Planned as pixels however it lies, as a preset's rules may count the channels.
  const Tensor pixels{image.dtype, 1, image.size, image.outer * image.inner};
  ScaleSpec spec = scale_spec(plan, pixels, {1, placed[kHeight].scaled, placed[kWidth].scaled});
  spec.box = box;
  const Region kept{1, {placed[kDepth].kept, placed[kHeight].kept, placed[kWidth].kept}, image.inner};
  const ScalePlan whole = plan_scale(spec);
  Part<ScalePlan> part =
      whole.ruled_axis() == ScalePlan::kNoRuledAxis ? whole.part(kept) : whole.tabulated().part(kept);
  ImagePlan result{std::move(part.plan), {}, {}};
  for (int axis : {kDepth, kHeight, kWidth}) {
    result.source[axis] = part.sources[axis].front();  // the only one, as no border wraps
    result.canvas[axis] = placed[axis].canvas;
  }
  return result;
}

}  // namespace pyacl
