// Pad, nearest and the adjoints of windows that do not overlap, through cl/gather.cl.
#include <numeric>

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {
namespace {

// What pad and nearest each bring.
struct Gather {
  const Plan& plan;
  const char* family;
  Requant requant;
  std::optional<double> weight;
  int64_t reach;  // bounds the positions on an axis
  std::function<void(Source&, Recipe&)> define_sources;
};

Recipe gather_recipe(const Gather& gather, Tier tier, int64_t lanes, int64_t repeats, int64_t band_rows,
                     const DeviceInfo& device) {
  const Tensor &input = gather.plan.input, &output = gather.plan.output;
  const int64_t overhang = repeats * band_rows * output.row_length();
  const bool uses_double = requantizes_in_double(input.dtype, gather.requant, device) ||
                           (gather.weight && input.dtype == DType::f64);

  Recipe recipe{recipe_name(input.dtype, gather.family, {repeats * band_rows, lanes}), {}};
  Source source({"border", "gather"}, tier,
                std::max({input.elements(), output.elements() + overhang, gather.reach}));
  define_types(source, input.dtype, input.dtype, uses_double, device);
  define_shapes(source, input, output);
  define_levels(source, input.dtype, gather.requant, uses_double);
  source.define("LANES", lanes);
  source.define("RUN", std::gcd(lanes, input.inner));
  source.define("REPEATS", repeats);
  source.define("BAND_ROWS", band_rows);
  source.define("WEIGHS", gather.weight.has_value());
  if (gather.weight)
    source.argument("WEIGHT",
                    (uses_double ? Element::of(*gather.weight) : Element::of(float(*gather.weight))).bits);
  gather.define_sources(source, recipe);
  const int64_t items =
      ceil_div(output.rows(), band_rows * repeats) * (band_rows * output.row_length() / lanes);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables}, items,
                                        group_size_for(device))};
  return recipe;
}

std::vector<Candidate> gather_candidates(const Gather& gather, const DeviceInfo& device, Tier tier) {
  const Tensor& output = gather.plan.output;
  const auto candidate = [&](int64_t lanes, int64_t repeats, int64_t band_rows) -> Candidate {
    return [=, &device] { return gather_recipe(gather, tier, lanes, repeats, band_rows, device); };
  };
  if (tier == Tier::general) return {candidate(1, 1, 1)};
  // A pack may reach into the next row, and no further.
  const int64_t widest = lanes_dividing(power_of_two_below(output.row_length()), output.dtype);
  const int64_t usual = std::min(widest, std::max<int64_t>(8, lanes_dividing(output.inner, output.dtype)));
  std::vector<Candidate> found;
  if (tier == Tier::family) {
    if (output.row_length() % usual == 0) found.push_back(candidate(usual, 4, 1));
    if (output.inner % usual != 0) found.push_back(candidate(usual, 4, usual));
    return found;
  }
  std::vector<std::pair<int64_t, int64_t>> shapes = {{usual, output.row_bytes() < 64 ? 1
                                                             : usual * size_of(output.dtype) < kVectorBytes
                                                                 ? 4
                                                                 : 2}};
  for (const int64_t lanes : {usual, std::max<int64_t>(usual / 2, 1)}) {
    for (const int64_t repeats : {1, 2, 4, 8}) add_once(shapes, {lanes, repeats});
  }
  for (const auto& [lanes, repeats] : shapes)
    found.push_back(candidate(lanes, repeats, lanes / std::gcd(lanes, output.row_length())));
  return found;
}

}  // namespace

std::optional<double> only_weight(const ScalePlan& plan) {
  if (plan.is_mean) return std::nullopt;
  double product = 1;
  for (const AxisTaps& taps : plan.axes) {
    const double greatest = *std::max_element(taps.weights.begin(), taps.weights.end());
    for (int64_t i = 0; i < taps.outputs; ++i)
      if (taps.width > 1 || (taps.outside_of(i) == 0 && taps.weights[i] != greatest)) return std::nullopt;
    product *= greatest;
  }
  return product;
}

std::vector<Candidate> candidates(const PadPlan& plan, const DeviceInfo& device, Tier tier) {
  const auto define_sources = [&plan](Source& source, Recipe&) {
    source.define("PADS", true);
    source.define("HAS_BORDER", true);
    source.setting("BORDER", int(plan.border()));
    source.bits("BORDER_BITS", plan.border_value.bits);
    for (int axis : {kDepth, kHeight, kWidth}) source.size(on_axis("BEFORE", axis), plan.axes[axis].before);
  };
  int64_t reach = 0;
  for (const WindowAxis& axis : plan.axes)
    reach = std::max(reach, 2 * axis.size + std::abs(axis.before) + axis.outputs);
  return gather_candidates({plan, "pad", {}, {}, reach, define_sources}, device, tier);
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
      source.setting(on_axis("IS_SINGLE", axis), taps.size == 1 && taps.outside.empty());
      source.size(on_axis("FIRST", axis), recipe.add_table(first));
    }
    source.define("HAS_BORDER", has_border);
  };
  const int64_t table_words = plan.output.size[kDepth] + plan.output.size[kHeight] + plan.output.size[kWidth];
  return gather_candidates(
      {plan, "scale_nearest", plan.requant, only_weight(plan), table_words, define_sources}, device, tier);
}

}  // namespace pyacl::gpu
