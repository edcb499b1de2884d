// Scale with weights, through cl/scale_direct.cl and cl/scale_passes.cl.
#include "gpu/recipes/scale.h"

#include <numeric>

#include "gpu/recipes/scale_steps.h"

namespace pyacl::gpu {
namespace {

// Compilers take seconds over more values in an unrolled loop.
constexpr int64_t kMaxUnrolledTerms = 192;

bool has_few_taps(const ScalePasses& passes) {
  return double(passes.widths[0]) * double(passes.widths[1]) * double(passes.widths[2]) <= 9;
}

// How many taps of a loop to unroll, if each takes so many terms. It is all of them, or a power of two.
int64_t taps_at_once(int64_t width, bool is_known, int64_t terms) {
  if (is_known && width * terms <= kMaxUnrolledTerms && width <= 32) return width;
  return std::min<int64_t>(power_of_two_below(kMaxUnrolledTerms / 3 / terms), 8);
}

Source weighing_source(const ScalePasses& passes, std::vector<const char*> files, Tier tier, int64_t extent) {
  files.insert(files.begin(), {"scale_sums", "scale_held", "scale_arrays", "scale_weigh"});
  return passes.source(files, tier, extent);
}

void add_direct(Recipe& recipe, Slot from, Slot to, const ScalePasses& passes, int64_t rows, int64_t lanes,
                Target target) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const Strides strides = target.storage.of_input(input);
  Source source =
      weighing_source(passes, {"scale_direct"}, target.tier,
                      std::max(strides.reach(input), output.elements() + rows * output.row_length()));
  define_whole_scale(source, recipe, passes, target.storage);
  const bool knows_widths =
      target.tier == Tier::specialised || (target.tier == Tier::family && has_few_taps(passes));
  int64_t terms = rows * lanes * (passes.follows_rule() ? 16 : 1);
  for (int number = 0; number < 3; ++number) {
    const int64_t unrolled = target.tier == Tier::general
                                 ? 1
                                 : taps_at_once(passes.widths[passes.order[number]], knows_widths, terms);
    source.define("TAPS_AT_ONCE_" + std::to_string(number), unrolled);
    terms *= unrolled;
  }
  const std::pair<const char*, int64_t> constants[] = {
      {"READS_HELD", false},
      {"WRITES_HELD", false},
      {"HOLDS_SHORTS", false},
      {"IS_TILED", false},
      {"LINES_1", 1},
      {"LANES_1", lanes},
      {"READ_PACK_1", std::gcd(lanes, strides.pixel_alignment(input))},
      {"REPEATS", rows},
      {"MOST_LINES", 1},
      {"MOST_LANES", lanes},
      {"MOST_VALUES", lanes}};
  for (const auto& [name, value] : constants) source.define(name, value);
  source.size("SLICES", output.size[kDepth], output.size[kDepth] == 1);
  const int64_t items = ceil_div(output.rows(), rows) * (output.row_length() / lanes);
  recipe.name = recipe_name(input.dtype, "scale_direct", {rows, lanes});
  recipe.launches.push_back(
      independent_launch(std::move(source), {from, to, Slot::tables}, items, group_size_for(target.device)));
  recipe.launches.back().item_steps = int64_t(std::min(
      double(passes.widths[0]) * double(passes.widths[1]) * double(passes.widths[2] * rows * lanes), 0x1p40));
}

void define_step(Source& source, int number, const Step& step) {
  const std::string suffix = "_" + std::to_string(number);
  const std::pair<const char*, int64_t> constants[] = {
      {"AXIS", step.axis},      {"LINE_AXIS", step.line_axis}, {"LINES", step.lines},
      {"LANES", step.lanes},    {"READ_PACK", step.read_pack}, {"WRITE_PACK", step.write_pack},
      {"AT_ONCE", step.at_once}};
  for (const auto& [name, value] : constants) source.define(name + suffix, value);
  source.size("LINE_STEP" + suffix, step.line_step);
  source.size("SLICES" + suffix, step.counts[kSlice]);
  source.size("ROW_COUNT" + suffix, step.counts[kRow]);
  source.size("PIXELS" + suffix, step.counts[kPixel], step.axis == kRow && step.counts[kPixel] == 1);
  source.size("CHANNELS" + suffix, step.counts[kChannel], step.axis == kPixel);
}

Launch step_launch(Recipe& recipe, Slot from, Slot to, const ScalePasses& passes, const StepLaunch& launch,
                   int64_t group_size, Target target) {
  const Step &first = launch.first, &second = launch.second;
  const int64_t extent = std::max(launch.from.strides.reach(launch.from.tensor),
                                  2 * launch.to.tensor.elements() + 8 * group_size);
  Source source = weighing_source(passes, {"scale_step", "scale_passes"}, target.tier, extent);
  define_strides(source, "IN", launch.from.strides);
  define_strides(source, "OUT", launch.to.strides);
  source.size("SLICES", launch.to.tensor.size[kDepth], launch.to.tensor.size[kDepth] == 1);
  PerAxis<int64_t> widths{1, 1, 1};
  for (int number = 0; number < 3; ++number) {
    passes.define_pass(source, recipe, number, launch.passes[number], false);
    if (launch.passes[number] != ScalePasses::kNoAxis) widths[number] = passes.widths[launch.passes[number]];
  }
  const bool is_known = target.tier == Tier::specialised;
  const auto terms = [&](const Step& step) {
    return step.at_once * (step.lines * step.lanes + (passes.follows_rule() ? 16 : 0));
  };
  const std::pair<const char*, int64_t> constants[] = {
      {"TAPS_AT_ONCE_0", widths[0]},
      {"PAIRS_AT_ONCE", ceil_div(taps_at_once(widths[1], is_known, ceil_div(terms(first), 2)), 2)},
      {"TAPS_AT_ONCE_1", taps_at_once(widths[1], is_known, widths[0] * terms(first))},
      {"TAPS_AT_ONCE_2", taps_at_once(widths[2], is_known, terms(second))},
      {"READS_HELD", launch.from.holds_values},
      {"WRITES_HELD", launch.to.holds_values},
      {"HOLDS_SHORTS", launch.holds_shorts},
      {"IS_TILED", launch.is_tiled},
      {"PAIRS_TAPS", passes.sums.pairs_taps && !launch.from.holds_values && first.lanes >= 4 &&
                         launch.passes[0] == ScalePasses::kNoAxis &&
                         launch.passes[1] != ScalePasses::kNoAxis},
      {"MOST_AT_ONCE", std::max(first.at_once, second.at_once)},
      {"MOST_LANES", std::max(first.lanes, second.lanes)},
      {"MOST_LINES", std::max(first.lines, second.lines)},
      {"MOST_VALUES", std::max(first.lines * first.lanes, second.lines * second.lanes)}};
  for (const auto& [name, value] : constants) source.define(name, value);
  define_step(source, 1, first);
  const int64_t first_steps = first.lines * first.lanes * widths[0] * widths[1];
  if (!launch.is_tiled) {
    source.define("GROUP", group_size);
    Launch made =
        independent_launch(std::move(source), {from, to, Slot::tables},
                           ceil_div(first.items, group_size * first.at_once) * group_size, group_size);
    made.item_steps = first.at_once * first_steps;
    return made;
  }
  define_step(source, 2, second);
  const auto listed = [](const Box& box) { return std::vector<int64_t>(box.begin(), box.end()); };
  source.define("WHOLE", listed(launch.to.box()));
  source.define("TILE", listed(launch.tile));
  source.define("HELD_STRIDES", listed(launch.held_strides()));
  source.define("HELD_VALUES", launch.tile[kSlice] * launch.held_strides()[kSlice]);
  source.define("HELD_SPAN", launch.span);
  source.define("HELD_LEAD", launch.lead);
  source.define("HELD_ALIGNMENT", launch.alignment);
  Launch made = cooperative_launch(std::move(source), {from, to, Slot::tables}, launch.tiles(), group_size);
  made.item_steps = ceil_div(
      first.items * first_steps + second.items * second.lines * second.lanes * widths[2], group_size);
  return made;
}

// Such as "_down4x2" for a step of 4 lines of 2 lanes, and "_down4x2_across2x1_in_1x8x64x3" for a tile.
std::string name_of(const StepLaunch& launch) {
  const auto of_step = [](const Step& step) {
    return (step.axis == kRow ? "_down" : "_across") + to_text(step.lines) + "x" + to_text(step.lanes);
  };
  std::string name = of_step(launch.first);
  if (!launch.is_tiled) return name;
  name += of_step(launch.second);
  for (const int axis : {kSlice, kRow, kPixel, kChannel})
    name += (axis == kSlice ? "_in_" : "x") + to_text(launch.tile[axis]);
  return name;
}

void add_steps(Recipe& recipe, Slot from, Slot to, const ScalePasses& passes,
               const std::vector<StepLaunch>& launches, int64_t group_size, Target target) {
  recipe.name = recipe_name(passes.plan.input.dtype, "scale_steps", {group_size});
  for (const StepLaunch& launch : launches) {
    const Slot written = launch.to.holds_values ? recipe.add_scratch(launch.to.bytes()) : to;
    recipe.launches.push_back(
        step_launch(recipe, std::exchange(from, written), written, passes, launch, group_size, target));
    recipe.name += name_of(launch);
  }
}

bool has_room(const std::vector<StepLaunch>& launches, const ScalePlan& plan, const DeviceInfo& device) {
  const int64_t most = std::min(
      {device.max_buffer_bytes, device.memory_bytes / 8, 8 * (plan.input.bytes() + plan.output.bytes())});
  return std::all_of(launches.begin(), launches.end() - 1,
                     [=](const StepLaunch& launch) { return launch.to.bytes() <= most; });
}

}  // namespace

void define_whole_scale(Source& source, Recipe& recipe, const ScalePasses& passes, const Storage& storage) {
  const ScalePlan& plan = passes.plan;
  define_shapes(source, plan.input, plan.output);
  define_strides(source, "IN", storage.of_input(plan.input));
  define_strides(source, "OUT", storage.of_output(plan.output));
  for (int number = 0; number < 3; ++number) {
    passes.define_pass(source, recipe, number, passes.order[number], has_few_taps(passes));
    source.setting("AXIS_" + std::to_string(number), passes.order[number]);
  }
}

std::vector<Stage> weighted_stages(const ScalePasses& passes, Target target) {
  if (std::optional<Stage> teams = team_stage(passes, target)) return {*teams};
  const ScalePlan& plan = passes.plan;
  const auto direct = [&](int64_t rows, int64_t lanes) -> Stage {
    return [=](Recipe& recipe, Slot from, Slot to) {
      add_direct(recipe, from, to, passes, rows, lanes, target);
    };
  };
  if (target.tier == Tier::general) return {direct(1, 1)};
  const int64_t lanes =
      std::min({pixel_lanes(plan.input, target.storage.of_input(plan.input)),
                lanes_dividing(plan.output.inner, plan.output.dtype), 32 / passes.sums.value_bytes()});
  const int64_t rows = plan.output.rows() < 16 ? 1 : lanes > 1 ? 2 : 4;
  const int64_t group_size = group_size_for(target.device);

  std::vector<Stage> found;
  std::vector<std::string> names;
  double least = INFINITY;
  const auto try_steps = [&](StepChoices choices) {
    choices.group_size = std::max<int64_t>(choices.group_size, 1);
    const std::vector<StepLaunch> launches = plan_steps(passes, choices, target);
    std::string name = to_text(choices.group_size);
    double cost = 0;
    for (const StepLaunch& launch : launches) name += name_of(launch), cost += launch.cost;
    if (!has_room(launches, plan, target.device) || std::count(names.begin(), names.end(), name)) return;
    if (found.empty()) least = cost;
    names.push_back(name);
    found.push_back([=](Recipe& recipe, Slot from, Slot to) {
      add_steps(recipe, from, to, passes, launches, choices.group_size, target);
    });
  };
  if (target.tier == Tier::family) {
    if (!has_few_taps(passes) || passes.follows_rule())
      for (const bool packs_rows : {true, false}) try_steps({0, group_size, 8, packs_rows});
    return found.empty() ? std::vector{direct(rows, lanes)} : found;
  }
  const StepChoices tried[] = {{24 << 10, group_size, 16}, {12 << 10, group_size / 2, 16},
                               {12 << 10, group_size, 8},  {36 << 10, group_size, 16},
                               {24 << 10, group_size, 8},  {6 << 10, group_size / 2, 8},
                               {0, group_size, 16}};
  for (const StepChoices& choices : tried) try_steps(choices);
  // Whole packs from four taps come from the cache as fast as from a tile, and wait for no barrier.
  const bool is_bilinear = passes.widths[0] * passes.widths[1] * passes.widths[2] <= 4 &&
                           plan.arithmetic == Arithmetic::real &&
                           lanes * size_of(plan.input.dtype) == kVectorBytes;
  const bool is_direct = is_bilinear || direct_cost(passes, lanes, target) < least;
  if (is_direct || passes.widths[0] * passes.widths[1] * passes.widths[2] <= 256)
    found.insert(is_direct ? found.begin() : found.begin() + 1, direct(rows, lanes));
  return found;
}

}  // namespace pyacl::gpu
