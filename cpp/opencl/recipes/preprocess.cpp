#include "opencl/recipes/scale_passes.h"

namespace pyacl::opencl {
namespace {

// As in cl/preprocess.cl.
struct ChannelEntry {
  uint32_t source;
  float mean, std;
  uint32_t border[2];
};

Recipe preprocess_recipe(const ImageBatch& batch, const DeviceInfo& device, Tier tier) {
  const PreprocessPlan& plan = batch.plan;
  const Tensor &image = batch.image, &canvas = plan.output;
  const PerAxis<Range>&crop = batch.image_plan.source, &place = batch.image_plan.canvas;
  ScalePasses passes(batch.image_plan.scale, device);
  passes.uses_double |= canvas.dtype == DType::f64;
  const double terms = double(passes.widths[kHeight]) * passes.widths[kWidth];

  Recipe recipe{recipe_name(image.dtype, "preprocess"), {}};
  Source source = passes.source(recipe, {"border", "preprocess"}, tier, image, canvas.dtype,
                                batch.count * std::max(image.elements(), canvas.elements()));
  source.define("LONG_LOOPS", tier == Tier::general || terms > 256);
  source.define("LANES", 1);
  source.bits("RESCALE", Element::of(plan.rescale).bits);
  define_quantizer(source, plan.quant);

  std::vector<ChannelEntry> channels;
  for (const OutputChannel& channel : plan.channels) {
    const uint64_t border = channel.border.bits;
    channels.push_back(
        {uint32_t(channel.source), channel.mean, channel.std, {uint32_t(border), uint32_t(border >> 32)}});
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
      {"IMAGE_STRIDE", image.elements()},
      {"CHANNEL_STRIDE", image.outer > 1 ? image.elements() / image.outer : 1},
      {"ORIGIN", crop[kHeight].begin * image.row_length() + crop[kWidth].begin * image.inner}};
  for (const auto& [name, value] : sizes) source.size(name, value);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables},
                                        batch.count * canvas.elements(), group_size_for(device))};
  recipe.launches[0].item_steps = int64_t(std::min(terms, 0x1p40));
  return recipe;
}

}  // namespace

std::vector<Candidate> candidates(const ImageBatch& batch, const DeviceInfo& device, Tier tier) {
  return {[=, &device] { return preprocess_recipe(batch, device, tier); }};
}

}  // namespace pyacl::opencl
