#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {
namespace {

// As in cl/preprocess.cl.
struct ChannelEntry {
  uint32_t source;
  float mean, std;
  uint32_t margin[2], border[2];
};

// What cl/picture.cl reads, but for its choices.
void define_picture(Source& source, const ImageBatch& batch, int64_t pitch_bits) {
  const Tensor& image = batch.image;
  const int64_t channels = image.outer * image.inner, height = image.size[kHeight],
                width = image.size[kWidth];
  const Chroma chroma = batch.chroma.value_or(Chroma{});
  const YuvRule rule(chroma);
  const int64_t chroma_width = ceil_div(width, 1 << chroma.column_shift);
  const std::pair<const char*, int64_t> sizes[] = {
      {"STORED_H", height},
      {"STORED_W", width},
      {"PIXEL_STRIDE", image.inner},
      {"CHANNEL_STRIDE", channels == 1     ? 0
                         : image.outer > 1 ? height * width
                                           : 1},
      {"SOURCE_TOP", batch.image_plan.source[kHeight].begin},
      {"SOURCE_LEFT", batch.image_plan.source[kWidth].begin},
      {"PITCH_BITS", pitch_bits},
      {"TRANSPOSES", batch.orientation.transposes},
      {"FLIPS_H", batch.orientation.flips[kHeight]},
      {"FLIPS_W", batch.orientation.flips[kWidth]},
      {"ALPHA_CHANNEL", channels - 1},
      {"ALPHA_BORDER", uint8_t(batch.plan.border_of(channels - 1).bits)},
      {"ROW_SHIFT", chroma.row_shift},
      {"COLUMN_SHIFT", chroma.column_shift},
      {"CHROMA_W", chroma_width},
      {"CHROMA_PLANE", ceil_div(height, 1 << chroma.row_shift) * chroma_width},
      {"LEAST_LUMA", rule.least_luma},
      {"YUV_BIAS", rule.bias},
      {"LUMA", rule.luma},
      {"RED_OF_V", rule.red_of_v},
      {"GREEN_OF_U", rule.green_of_u},
      {"GREEN_OF_V", rule.green_of_v},
      {"BLUE_OF_U", rule.blue_of_u}};
  for (const auto& [name, value] : sizes) source.size(name, value);
}

Recipe preprocess_recipe(const ImageBatch& batch, const DeviceInfo& device, Tier tier) {
  const PreprocessPlan& plan = batch.plan;
  const Tensor &image = batch.image, &canvas = plan.output;
  const PerAxis<Range>&crop = batch.image_plan.source, &place = batch.image_plan.canvas;
  ScalePasses passes(batch.image_plan.scale, device);
  passes.uses_double |= canvas.dtype == DType::f64;
  const double terms = double(passes.widths[kHeight]) * passes.widths[kWidth];

  Recipe recipe{recipe_name(image.dtype, "preprocess"), {}};
  const bool is_plain = !batch.chroma && !batch.orientation.transposes && !batch.orientation.flips[kHeight] &&
                        !batch.orientation.flips[kWidth] &&
                        std::min(crop[kHeight].begin, crop[kWidth].begin) >= 0 &&
                        crop[kHeight].end <= image.size[kHeight] && crop[kWidth].end <= image.size[kWidth];
  const int64_t pitch = power_of_two_above(crop[kWidth].size());
  const Tensor positions{image.dtype, 1, {1, crop[kHeight].size(), pitch}, 1};
  const int64_t reach = 2 * (std::abs(crop[kHeight].begin) + std::abs(crop[kWidth].begin) +
                             positions.elements() + image.size[kHeight] + image.size[kWidth]);
  Source source = passes.source(
      recipe, {"border", "preprocess"}, tier, is_plain ? image : positions, canvas.dtype,
      std::max(batch.count * std::max(image.elements(), canvas.elements()), is_plain ? 0 : reach), "picture");
  source.define("IS_PLAIN", is_plain);
  source.define("IS_YUV", batch.chroma.has_value());
  source.define("WEIGHS_ALPHA", batch.image_plan.weighs_alpha);
  define_picture(source, batch, __builtin_ctzll(pitch));
  source.define("LONG_LOOPS", tier == Tier::general || terms > 256);
  source.define("LANES", 1);
  source.bits("RESCALE", Element::of(plan.rescale).bits);
  define_quantizer(source, plan.quant);

  std::vector<ChannelEntry> channels;
  for (const OutputChannel& channel : plan.channels) {
    const uint64_t margin = channel.border.bits, border = plan.border_of(channel.source).bits;
    channels.push_back({uint32_t(channel.source),
                        channel.mean,
                        channel.std,
                        {uint32_t(margin), uint32_t(margin >> 32)},
                        {uint32_t(border), uint32_t(border >> 32)}});
  }
  const std::pair<const char*, int64_t> sizes[] = {
      {"PICKS", batch.image_plan.scale.arithmetic == Arithmetic::nearest},
      {"KEEPS_INTEGERS", plan.keeps_integers()},
      {"OUT_KIND", kind_of(canvas.dtype)},
      {"CHANNELS", recipe.add_table(channels)},
      {"CANVAS_OUTER", canvas.outer},
      {"CANVAS_H", canvas.size[kHeight]},
      {"CANVAS_W", canvas.size[kWidth]},
      {"CANVAS_INNER", canvas.inner},
      {"TOP", place[kHeight].begin},
      {"LEFT", place[kWidth].begin},
      {"IMAGE_STRIDE", image.elements()}};
  for (const auto& [name, value] : sizes) source.size(name, value);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables},
                                        batch.count * canvas.elements(), group_size_for(device))};
  recipe.launches[0].item_steps = int64_t(std::min(terms, 0x1p40));
  return recipe;
}

}  // namespace

std::vector<Candidate> candidates(const ImageBatch& batch, const DeviceInfo& device, Tier tier) {
  if (tier == Tier::family) return {};
  return {[=, &device] { return preprocess_recipe(batch, device, tier); }};
}

}  // namespace pyacl::gpu
