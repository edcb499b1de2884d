// Pad and nearest, through cl/gather.cl.
#include <numeric>

#include "opencl/buffer_pool.h"
#include "opencl/recipes/candidates.h"

namespace pyacl::opencl {
namespace {

// What pad and nearest each bring.
struct Gather {
  const Plan& plan;
  const char* family;
  Requant requant;
  int64_t reach;  // bounds the positions on an axis
  std::function<void(Source&, Recipe&)> define_sources;
};

Recipe gather_recipe(const Gather& gather, Tier tier, int64_t lanes, int64_t repeats,
                     const DeviceInfo& device) {
  const Tensor &input = gather.plan.input, &output = gather.plan.output;
  const int64_t band_rows = lanes / std::gcd(lanes, output.row_length());
  const int64_t overhang = repeats * band_rows * output.row_length();
  const bool uses_double = requantizes_in_double(input.dtype, gather.requant, device);

  Recipe recipe{recipe_name(input.dtype, gather.family, {repeats, lanes}), {}};
  Source source({"border", "gather"}, tier,
                std::max({input.elements(), output.elements() + overhang, gather.reach}));
  define_types(source, input.dtype, input.dtype, uses_double, device);
  define_shapes(source, input, output);
  define_levels(source, input.dtype, gather.requant, uses_double);
  source.define("LANES", lanes);
  source.define("RUN", std::gcd(lanes, input.inner));
  source.define("REPEATS", repeats);
  source.define("BAND_ROWS", band_rows);
  gather.define_sources(source, recipe);
  const int64_t items =
      ceil_div(output.rows(), band_rows * repeats) * (band_rows * output.row_length() / lanes);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables}, items,
                                        group_size_for(device))};
  return recipe;
}

std::vector<Candidate> gather_candidates(const Gather& gather, const DeviceInfo& device, Tier tier) {
  const Tensor& output = gather.plan.output;
  if (tier == Tier::general) {
    const int64_t lanes = output.bytes() < kLargeBytes ? 1 : lanes_dividing(output.inner, output.dtype);
    return {[=, &device] { return gather_recipe(gather, tier, lanes, 1, device); }};
  }
  // A pack may reach into the next row, and no further.
  const int64_t widest = lanes_dividing(power_of_two_below(output.row_length()), output.dtype);
  const int64_t usual = std::min(widest, std::max<int64_t>(8, lanes_dividing(output.inner, output.dtype)));
  std::vector<std::pair<int64_t, int64_t>> shapes = {
      {usual, usual * size_of(output.dtype) < kVectorBytes ? 4 : 2}};
  for (const int64_t lanes : {usual, std::max<int64_t>(usual / 2, 1)}) {
    for (const int64_t repeats : {1, 2, 4, 8}) add_once(shapes, {lanes, repeats});
  }
  std::vector<Candidate> found;
  for (const auto& shape : shapes) {
    found.push_back([=, &device] { return gather_recipe(gather, tier, shape.first, shape.second, device); });
  }
  return found;
}

}  // namespace

std::vector<Candidate> candidates(const PadPlan& plan, const DeviceInfo& device, Tier tier) {
  const auto define_sources = [&plan](Source& source, Recipe&) {
    source.define("PADS", true);
    source.define("HAS_BORDER", true);
    source.size("BORDER", int(plan.border()));
    source.bits("BORDER_BITS", plan.border_value.bits);
    for (int axis : {kDepth, kHeight, kWidth}) source.size(on_axis("BEFORE", axis), plan.axes[axis].before);
  };
  int64_t reach = 0;
  for (const WindowAxis& axis : plan.axes)
    reach = std::max(reach, 2 * axis.size + std::abs(axis.before) + axis.outputs);
  return gather_candidates({plan, "pad", {}, reach, define_sources}, device, tier);
}

std::vector<Candidate> nearest_candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  const auto define_sources = [&plan](Source& source, Recipe& recipe) {
    source.define("PADS", false);
    source.bits("BORDER_BITS", plan.border_element.bits);
    bool has_border = false;
    for (int axis : {kDepth, kHeight, kWidth}) {
      const AxisTaps& taps = plan.axes[axis];
      std::vector<int32_t> first = taps.first;
      for (size_t i = 0; i < taps.outside.size(); ++i)
        if (taps.outside[i] != 0) first[i] = kOutside, has_border = true;
      source.size(on_axis("IS_IDENTITY", axis), taps.size == 1 && first == std::vector<int32_t>{0});
      source.size(on_axis("FIRST", axis), recipe.add_table(first));
    }
    source.define("HAS_BORDER", has_border);
  };
  const int64_t table_words = plan.output.size[kDepth] + plan.output.size[kHeight] + plan.output.size[kWidth];
  return gather_candidates({plan, "scale_nearest", plan.requant, table_words, define_sources}, device, tier);
}

}  // namespace pyacl::opencl
