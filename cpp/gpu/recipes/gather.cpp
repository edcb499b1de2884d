// Pad, nearest and the adjoints of windows that do not overlap, through cl/gather.cl.
#include "gpu/recipes/gather.h"

#include <numeric>

#include "gpu/recipes/pool.h"
#include "gpu/recipes/scale_signal.h"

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
  std::vector<const char*> files = {"border", "gather"};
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
  Source source(gather.files, target.tier,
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

// Whether the picks of the plan's signal come from its PlainRule.
bool follows_rule(const ScalePlan& plan) {
  return plan.signal_axis() != ScalePlan::kNoSignalAxis &&
         plan.axes[plan.signal_axis()].ruled.phases().locate;
}

// Defines what ruled_source reads, also where there is no signal.
void define_ruled_picks(const ScalePlan& plan, Source& source, Recipe& recipe) {
  int64_t first = 0, last = 0, phase = 0, step = 1, period = 1;
  Border border = Border::exclude;
  bool is_near = true;
  if (plan.signal_axis() != ScalePlan::kNoSignalAxis) {
    const AxisTaps& taps = plan.axes[plan.signal_axis()];
    const Polyphase& phases = taps.ruled.phases();
    first = taps.ruled.start_of(0), last = taps.ruled.start_of(taps.outputs - 1);
    step = phases.step, period = phases.period;
    if (follows_rule(plan)) {
      const std::vector<Stretch>& stretches = taps.ruled.rule->plain->stretches;
      define_plain_rule(source, plan, true);
      source.size("STRETCHES", recipe.add_table(stretches));
      source.size("LAST_STRETCH", int64_t(stretches.size()) - 1);
    } else {
      phase = phases.phase_of(taps.ruled.first_output);
    }
    if (first < 0 || last >= taps.size) border = taps.ruled.rule->border;
    is_near = first > -taps.size && last < 2 * taps.size - 1;
  }
  source.define("FOLLOWS_RULE", follows_rule(plan));
  source.setting("BORDER", int(border));
  source.setting("BORDER_IS_NEAR", is_near);
  source.size("FIRST_PICK", first);
  source.size("LAST_PICK", last);
  source.size_bits("FIRST_PHASE", phase);
  source.size_bits("STEP", step);
  source.size_bits("PERIOD", period);
}

void define_picks(const ScalePlan& plan, Source& source, Recipe& recipe) {
  source.define("PADS", false);
  source.bits("BORDER_BITS", plan.border_element.bits);
  source.define("HAS_NODATA", plan.nodata.has_value());
  if (plan.nodata) define_nodata(source, *plan.nodata);
  for (int axis : {kDepth, kHeight, kWidth}) {
    const AxisTaps& taps = plan.axes[axis];
    const int64_t first = recipe.add_table(taps.first);
    for (size_t i = 0; i < taps.outside.size(); ++i)
      if (taps.outside[i] != 0) recipe.tables[first + i] = kOutside;
    source.setting(on_axis("IS_KEPT", axis), taps.size == 1 && taps.outputs == 1 && taps.outside.empty());
    source.setting(on_axis("IS_RULED", axis), taps.ruled.rule != nullptr);
    source.size(on_axis("FIRST", axis), first);
  }
  define_ruled_picks(plan, source, recipe);
  source.define("HAS_BORDER", plan.has_constant_border());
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
  int64_t reach = 0;
  for (const AxisTaps& taps : plan.axes)
    reach += taps.outputs + (taps.ruled.rule ? 2 * taps.size + taps.margins.before + taps.margins.after : 0);
  Gather gather{plan, "scale_nearest", plan.requant, only_weight(plan), reach, define_sources};
  if (follows_rule(plan)) gather.files.insert(gather.files.begin(), {"scale_rule", "scale_signal"});
  return gather_stages(gather, target);
}

}  // namespace pyacl::gpu
