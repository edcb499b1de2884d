#include "plan/preprocess.h"

#include <algorithm>
#include <cmath>
#include <utility>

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

// Statistics are for values from 0 to 1 or from 0 to 255, and those that suit the other range are a slip.
void check_range_of_statistics(const PreprocessSpec& spec) {
  const auto largest = [](const std::vector<double>& values) {
    double most = 0;
    for (const double value : values) most = std::max(most, std::fabs(value));
    return most;
  };
  const double mean = largest(spec.mean), deviation = largest(spec.std);
  const DType dtype = spec.input_dtype;
  if (!spec.rescale && !is_float(dtype) && dtype != DType::boolean) {
    const bool has_small_mean = size_of(dtype) > 1 && mean > 0 && mean < 1;
    const uint64_t most = ~uint64_t{0} >> (64 - 8 * size_of(dtype) + is_signed_integer(dtype));
    if (deviation < 1 || has_small_mean)
      fail<ValueError>(deviation < 1 ? "std is " : "mean is ", deviation < 1 ? deviation : mean,
                       ", which is meant for values from 0 to 1, but ", numpy_name(dtype), " images reach ",
                       most, "; pass rescale=1/",
                       size_of(dtype) == 1 ? to_text(most) : "(their greatest value)",
                       ", or rescale=1 if this is intended");
  }
  const double greater = std::max(mean, deviation);
  if (std::fabs(spec.rescale.value_or(1) * 255 - 1) < 0.01 && greater >= 10 && greater <= 256)
    fail<ValueError>(mean > deviation ? "mean is " : "std is ", greater,
                     ", which is meant for values from 0 to 255, but rescale=1/255 makes them 0 to 1; leave "
                     "rescale out, or divide mean and std by 255");
}

void check_normalisation(const PreprocessSpec& spec) {
  check_count(spec.mean, int64_t(spec.sources.size()), "mean");
  check_count(spec.std, int64_t(spec.sources.size()), "std");
  check_float32(spec.rescale.value_or(1), "rescale");
  for (double mean : spec.mean) check_float32(mean, "mean");
  for (double deviation : spec.std) {
    check_float32(deviation, "std");
    if (!(float(deviation) > 0)) fail<ValueError>("std is ", deviation, "; it must be a positive float32");
  }
  check_range_of_statistics(spec);
}

void check_margins(const PreprocessSpec& spec) {
  // The last channels need no value if nothing takes them.
  const auto has_value = [&](int64_t source) { return source < int64_t(spec.border_value.size()); };
  if (int64_t(spec.border_value.size()) > spec.channels ||
      !std::all_of(spec.sources.begin(), spec.sources.end(), has_value))
    check_count(spec.border_value, spec.channels, "border_value");
  const Framing& framing = spec.framing;
  const int64_t longer_side = std::max(framing.canvas[kHeight], framing.canvas[kWidth]);
  if (spec.has_boxes || framing.fit == Fit::letterbox || framing.resize.value_or(longer_side) < longer_side)
    return;
  for (const Element element : spec.border_value)
    if (const double value = element.as_double(spec.input_dtype); value != 0)
      fail<ValueError>("border_value=", value,
                       " has no margin to fill; it is for fit=\"letterbox\" and boxes");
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
  if (spec.method > Method::area)
    fail<ValueError>("method=\"", name_of(spec.method), "\" is for scale alone");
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

// The positions that a scale of `placed` is planned over: the image's, and past an edge that the box
// crosses, as many more as any filter reaches.
Range padded_extent(const AxisPlacement& placed, int64_t size, int axis) {
  const auto [start, stop] = placed.shown;
  const double reach = std::ceil(4 * std::max((stop - start) / double(placed.scaled), 1.0)) + 1;
  const double before = std::floor(start) - reach, after = std::ceil(stop) + reach;
  const double begin = start < 0 || before > double(size) ? before : 0,
               end = stop > double(size) || after < 0 ? after : double(size);
  if (end - begin > double(kMaxExtent))
    fail<ValueError>("box is (", start, ", ", stop, ") for the ", axis_name(axis),
                     ", which with its filter spans over ", kMaxExtent, " pixels");
  return {int64_t(begin), int64_t(end)};
}

bool is_far_outside(Range extent, int64_t size) { return extent.size() > 2 * size + 4096; }

}  // namespace

Element PreprocessPlan::border_of(int64_t input_channel) const {
  const bool has_value = border_value.size() == 1 || input_channel < int64_t(border_value.size());
  return has_value ? for_channel(border_value, input_channel) : Element{};
}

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

PreprocessPlan PreprocessPlan::for_channels_at(int64_t first, int64_t step) const {
  PreprocessPlan plan = *this;
  for (OutputChannel& channel : plan.channels) channel.source = first + step * channel.source;
  return plan;
}

PreprocessPlan plan_preprocess(const PreprocessSpec& spec) {
  check_framing(spec.framing);
  check_normalisation(spec);
  check_margins(spec);
  if (spec.output_dtype == DType::boolean)
    fail<TypeError>("dtype is bool; it must be a floating-point or an integer dtype");
  for (const int64_t source : spec.sources)
    if (source < 0 || source >= spec.channels)
      fail<ValueError>("channels has ", source, ", but the images have ", spec.channels,
                       spec.channels == 1 ? " channel" : " channels");

  PreprocessPlan plan{spec.framing,
                      spec.method,
                      antialias_of(spec),
                      spec.input_dtype,
                      {spec.output_dtype, 1, spec.framing.canvas, 1},
                      float(spec.rescale.value_or(1)),
                      spec.out_quant.value_or(Quant{}),
                      normalises(spec),
                      {},
                      spec.border_value};
  (spec.planar_output ? plan.output.outer : plan.output.inner) = int64_t(spec.sources.size());
  check_tensor(plan.output, "result");
  scale_output(scale_spec(plan, {spec.input_dtype}, {1, 1, 1}));  // refuses what `like` lacks
  for (int64_t index = 0; index < int64_t(spec.sources.size()); ++index) {
    const int64_t source = spec.sources[index];
    OutputChannel channel{
        source, float(for_channel(spec.mean, index)), float(for_channel(spec.std, index)), {}};
    channel.border = plan.convert(plan.border_of(source), channel);
    plan.channels.push_back(channel);
  }
  return plan;
}

ImagePlan plan_image(const PreprocessPlan& plan, const Tensor& image, const ImageBox& box, bool has_alpha) {
  return plan_image(plan, image, place(plan.framing, image.size, box), box.has_value(), has_alpha);
}

ImagePlan plan_image(const PreprocessPlan& plan, const Tensor& image, const PerAxis<AxisPlacement>& placed,
                     bool has_box, bool has_alpha) {
  const std::optional<Like> like = plan.framing.like;
  ScaleSpec spec = scale_spec(plan, image, {1, placed[kHeight].scaled, placed[kWidth].scaled});
  if (has_alpha && (!like || is_pillow(like))) spec.alpha_channels = image.inner;
  const bool is_slice = has_box && !rules_of(like).has_box;
  PerAxis<Interval> shown{};
  PerAxis<Range> distinct{Range{0, 1}};
  PerAxis<int64_t> origin{};
  bool is_mostly_border = false;
  for (const int axis : {kHeight, kWidth}) {
    const int64_t size = image.size[axis];
    const Interval given = placed[axis].shown;
    const Range extent = is_slice ? whole_box(given, axis, *like) : padded_extent(placed[axis], size, axis);
    check_cut(placed[axis], extent.size());
    spec.input.size[axis] = extent.size();
    shown[axis] = {given.start - double(extent.begin), given.stop - double(extent.begin)};
    origin[axis] = std::clamp(extent.begin, -extent.size(), size);  // all that is further out looks alike
    distinct[axis] = {std::max<int64_t>(-1 - origin[axis], 0),
                      std::min(size + 1 - origin[axis], extent.size())};
    is_mostly_border |= is_far_outside(extent, size);
  }
  if (has_box && !is_slice) spec.box = shown;
  if (is_mostly_border) spec.distinct = distinct;
  const Region kept{1, {placed[kDepth].kept, placed[kHeight].kept, placed[kWidth].kept}, 1};
  const ScalePlan whole = plan_scale(spec);
  Part<ScalePlan> part =
      whole.signal_axis() == ScalePlan::kNoSignalAxis ? whole.part(kept) : whole.tabulated().part(kept);
  const bool weighs_alpha = like && std::exchange(part.plan.alpha_channels, 0) != 0;
  ImagePlan result{std::move(part.plan), {}, {}, weighs_alpha};
  for (int axis : {kDepth, kHeight, kWidth}) {
    const Range source = part.sources[axis].front();  // the only one, as no border wraps
    result.source[axis] = {origin[axis] + source.begin, origin[axis] + source.end};
    result.canvas[axis] = placed[axis].canvas;
  }
  return result;
}

std::optional<PerAxis<ImageAxisRule>> image_rules(const PreprocessPlan& plan, const PerAxis<int64_t>& size,
                                                  const ImageBox& box) {
  // Up to so many taps, int16 weights are always accurate enough.
  constexpr int64_t kMostTaps = 96, kMostScaled = 8192;
  const DType dtype = plan.input_dtype;
  if (plan.framing.like || (size_of(dtype) == 8 && !is_float(dtype))) return std::nullopt;
  const PerAxis<AxisPlacement> placed = place(plan.framing, size, box);
  const ScaleOptions options = kOwnRules.options(scale_spec(plan, {}, {}));
  PerAxis<ImageAxisRule> rules{};
  for (const int axis : {kHeight, kWidth}) {
    const AxisPlacement& at = placed[axis];
    const Range extent = padded_extent(at, size[axis], axis);
    const Interval shown{at.shown.start - double(extent.begin), at.shown.stop - double(extent.begin)};
    const ScaleAxis scaled{extent.size(), at.scaled, snapped(shown, extent.size()), 0};
    if (is_far_outside(extent, size[axis]) || at.scaled == extent.size() || at.scaled > kMostScaled ||
        !(shown.start < shown.stop) || scaled.step() > kMostTaps)
      return std::nullopt;
    const ExactRule rule = exact_numbers(options, scaled);
    const int64_t taps = plan.method == Method::nearest ? 1
                         : plan.method == Method::area  ? int64_t(std::ceil(scaled.step())) + 1
                                                        : 2 * rule.side;
    if (taps > kMostTaps || rule.sliver * kMostTaps > 0x1p-24) return std::nullopt;
    const int64_t origin = std::clamp(extent.begin, -extent.size(), size[axis]);
    rules[axis] = {
        rule,    scaled.step(), at.scaled, std::min(taps, extent.size()), {origin, origin + extent.size()},
        at.kept, at.canvas};
  }
  return rules;
}

}  // namespace pyacl
