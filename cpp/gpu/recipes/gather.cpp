// Pad, nearest and the adjoints of windows that do not overlap, through cl/gather.cl.
#include "gpu/recipes/gather.h"

#include <numeric>

#include "gpu/recipes/pool.h"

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

void add_gather(Recipe& recipe, Slot from, Slot to, const Gather& gather, int64_t lanes, int64_t repeats,
                int64_t band_rows, Target target) {
  const Tensor &input = gather.plan.input, &output = gather.plan.output;
  const DeviceInfo& device = target.device;
  const Strides strides = target.storage.of_input(input);
  const int64_t overhang = repeats * band_rows * output.row_length(),
                run = std::gcd(lanes, pixel_lanes(input, strides));
  const bool casts = input.dtype != output.dtype;
  const bool uses_double = requantizes_in_double(input.dtype, gather.requant, device) ||
                           ((gather.weight || casts) && casts_in_double(input.dtype, output.dtype, device));

  recipe.name = recipe_name(input.dtype, gather.family, {repeats * band_rows, lanes});
  Source source({"border", "gather"}, target.tier,
                std::max({strides.reach(input), output.elements() + overhang, gather.reach}));
  define_types(source, input.dtype, output.dtype, uses_double, device);
  define_shapes(source, input, output);
  define_strides(source, "IN", strides);
  define_alignment(source, input.dtype, run, strides.pixel_alignment(input));
  define_levels(source, input.dtype, gather.requant, uses_double);
  source.setting("MIDDLE_AXIS", target.storage.middle_axis);
  source.size("MIDDLE", target.storage.middle());
  source.setting("OUT_KIND", kind_of(output.dtype));
  source.define("CASTS", casts);
  source.define("LANES", lanes);
  source.define("RUN", run);
  source.define("REPEATS", repeats);
  source.define("BAND_ROWS", band_rows);
  source.define("WEIGHS", gather.weight.has_value());
  if (gather.weight)
    source.argument("WEIGHT",
                    (uses_double ? Element::of(*gather.weight) : Element::of(float(*gather.weight))).bits);
  gather.define_sources(source, recipe);
  const int64_t items = ceil_div(output.rows(), band_rows * repeats) *
                        ceil_div(std::min(band_rows, output.rows()) * output.row_length(), lanes);
  recipe.launches.push_back(
      independent_launch(std::move(source), {from, to, Slot::tables}, items, group_size_for(device)));
}

std::vector<Stage> gather_stages(const Gather& gather, Target target) {
  const Tensor &input = gather.plan.input, &output = gather.plan.output;
  const auto candidate = [&](int64_t lanes, int64_t repeats, int64_t band_rows) -> Stage {
    return [=](Recipe& recipe, Slot from, Slot to) {
      add_gather(recipe, from, to, gather, lanes, repeats, band_rows, target);
    };
  };
  if (target.tier == Tier::general) return {candidate(1, 1, 1)};
  // A pack may reach into the next row, and no further.
  const int64_t widest = lanes_dividing(power_of_two_below(output.row_length()), output.dtype);
  const int64_t usual =
      std::min(widest, std::max<int64_t>(8, pixel_lanes(input, target.storage.of_input(input))));
  std::vector<Stage> found;
  if (target.tier == Tier::family) {
    const int64_t repeats = output.rows() < 16 ? 1 : 4;
    if (output.row_length() % usual == 0) found.push_back(candidate(usual, repeats, 1));
    if (output.inner % usual != 0) found.push_back(candidate(usual, repeats, usual));
    return found;
  }
  std::vector<std::pair<int64_t, int64_t>> shapes = {{usual, output.row_bytes() < 64 ? 1
                                                             : usual * size_of(output.dtype) < kVectorBytes
                                                                 ? 4
                                                                 : 2}};
  for (const int64_t lanes : {usual, std::max<int64_t>(usual / 2, 1)}) {
    for (const int64_t repeats : {1, 2, 4, 8}) add_once(shapes, {lanes, repeats});
  }
  std::vector<std::pair<int64_t, int64_t>> fitting;
  const auto band_rows = [&](int64_t lanes) { return lanes / std::gcd(lanes, output.row_length()); };
  for (const auto& [lanes, repeats] : shapes)
    add_once(fitting, {lanes, output.rows() < 4 * repeats * band_rows(lanes) ? 1 : repeats});
  for (const auto& [lanes, repeats] : fitting) found.push_back(candidate(lanes, repeats, band_rows(lanes)));
  return found;
}

// The position of a part's first output, from the start of the part's input.
__int128 first_position(const SignalAxis& ruled) {
  const Polyphase& phases = ruled.phases();
  return phases.first_position + __int128(ruled.first_output) * phases.step -
         __int128(ruled.first_input) * phases.period;
}

void define_picks(const ScalePlan& plan, Source& source, Recipe& recipe) {
  source.define("PADS", false);
  source.bits("BORDER_BITS", plan.border_element.bits);
  source.define("HAS_NODATA", plan.nodata.has_value());
  if (plan.nodata) define_nodata(source, *plan.nodata);
  bool has_border = false;
  uint64_t rule[] = {0, 1, 1};
  for (int axis : {kDepth, kHeight, kWidth}) {
    const AxisTaps& taps = plan.axes[axis];
    const int64_t first = recipe.add_table(taps.first);
    for (size_t i = 0; i < taps.outside.size(); ++i)
      if (taps.outside[i] != 0) recipe.tables[first + i] = kOutside, has_border = true;
    if (taps.ruled.rule) {
      rule[0] = uint64_t(first_position(taps.ruled));
      rule[1] = taps.ruled.phases().step, rule[2] = taps.ruled.phases().period;
    }
    source.setting(on_axis("IS_KEPT", axis), taps.size == 1 && taps.outputs == 1 && taps.outside.empty());
    source.setting(on_axis("IS_RULED", axis), taps.ruled.rule != nullptr);
    source.size(on_axis("FIRST", axis), first);
  }
  source.size_bits("FIRST_POSITION", rule[0]);
  source.size_bits("STEP", rule[1]);
  source.size_bits("PERIOD", rule[2]);
  source.define("HAS_BORDER", has_border);
}

}  // namespace

std::optional<double> only_weight(const ScalePlan& plan) {
  if (plan.is_mean || plan.input.dtype != plan.working_dtype) return std::nullopt;
  double product = 1;
  for (const AxisTaps& taps : plan.axes) {
    if (taps.width > 1) return std::nullopt;
    const double greatest = *std::max_element(taps.weights.begin(), taps.weights.end());
    for (int64_t i = 0; i < taps.outputs; ++i)
      if (taps.outside_of(i) == 0 && taps.weights[i] != greatest) return std::nullopt;
    product *= greatest;
  }
  return product;
}

bool follows_picks(const ScalePlan& plan) {
  const SignalAxis& ruled = plan.axes[plan.signal_axis()].ruled;
  return plan.arithmetic == Arithmetic::nearest && !ruled.is_adjoint && !ruled.phases().locate &&
         first_position(ruled) >= 0;
}

std::vector<Candidate> candidates(const PadPlan& plan, Target target) {
  const auto define_sources = [&plan](Source& source, Recipe&) {
    source.define("PADS", true);
    source.define("HAS_BORDER", !repeats_input(plan.border()));
    define_border(source, plan.axes);
    source.bits("BORDER_BITS", plan.border_value.bits);
    for (int axis : {kDepth, kHeight, kWidth}) source.size(on_axis("BEFORE", axis), plan.axes[axis].before);
  };
  int64_t reach = 0;
  for (const WindowAxis& axis : plan.axes)
    reach = std::max(reach, 2 * axis.size + std::abs(axis.before) + axis.outputs);
  return candidates_of(gather_stages({plan, "pad", {}, {}, reach, define_sources}, target));
}

std::vector<Stage> nearest_stages(const ScalePlan& plan, Target target) {
  const auto define_sources = [&plan](Source& source, Recipe& recipe) { define_picks(plan, source, recipe); };
  const int64_t table_words = plan.output.size[kDepth] + plan.output.size[kHeight] + plan.output.size[kWidth];
  return gather_stages({plan, "scale_nearest", plan.requant, only_weight(plan), table_words, define_sources},
                       target);
}

}  // namespace pyacl::gpu
