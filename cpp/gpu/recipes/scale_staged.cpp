// What lies around a scale's passes: limits, masks, alpha, and a preset's conversion of its input.
#include <numeric>

#include "core/convert.h"
#include "gpu/recipes/elementwise.h"
#include "gpu/recipes/gather.h"
#include "gpu/recipes/min_valid.h"
#include "gpu/recipes/scale.h"

namespace pyacl::gpu {
namespace {

const Storage kDense;

// Products of whole numbers are kept as such, where that is narrower than the working dtype.
DType premultiplied_dtype(const ScalePlan& plan) {
  const DType input = plan.input.dtype, working = plan.working_dtype;
  if (working != DType::f64) return working;
  return input == DType::u8 ? DType::u16 : input == DType::u16 ? DType::u32 : working;
}

Launch alpha_launch(bool multiplies, const ScalePlan& plan, Slot from, Slot to, Target target) {
  const Tensor& tensor = multiplies ? plan.input : plan.output;
  const DType input = multiplies ? tensor.dtype : plan.working_dtype,
              output = multiplies ? premultiplied_dtype(plan) : tensor.dtype;
  const bool uses_double = plan.working_dtype == DType::f64;
  Source source = runs_source({"wide", "alpha"}, tensor, target);
  define_types(source, input, output, uses_double, target.device);
  source.define("IN_KIND", kind_of(input));
  source.define("OUT_KIND", kind_of(output));
  source.define("EMULATES_DOUBLE", false);
  source.define("MULTIPLIES", multiplies);
  source.define("ALPHA_CHANNELS", plan.alpha_channels);
  const int64_t lanes = std::gcd<int64_t>(plan.alpha_channels, 4);
  source.define("LANES", lanes);
  source.bits("UNIT_BITS",
              (uses_double ? Element::of(plan.alpha_unit) : Element::of(float(plan.alpha_unit))).bits);
  return independent_launch(std::move(source), {from, to}, tensor.elements() / lanes,
                            group_size_for(target.device));
}

Launch clip_launch(const Clip& clip, int64_t elements, Slot slot, const DeviceInfo& device) {
  Source source({"clip"}, Tier::general, elements);
  define_types(source, clip.dtype, clip.dtype, false, device);
  const BitPatterns marked = clip.marked;
  const std::pair<const char*, uint64_t> patterns[] = {
      {"LOW", clip.low.bits},        {"HIGH", clip.high.bits},         {"FLIP", clip.flip},
      {"MAGNITUDE", clip.magnitude}, {"INFINITY_BITS", clip.infinity}, {"MARKED_MASK", marked.mask},
      {"MARKED_BITS", marked.first}};
  for (const auto& [name, bits] : patterns) source.bits(name, bits);
  source.size("HAS_MARKER", clip.has_marker);
  return independent_launch(std::move(source), {slot}, elements, group_size_for(device));
}

Launch mask_launch(const ScalePlan& plan, DType values, std::vector<Slot> slots, const DeviceInfo& device) {
  Source source({"scale_mask"}, Tier::general, plan.output.elements());
  define_types(source, values, plan.output.dtype, casts_in_double(values, plan.output.dtype, device), device);
  source.define("IN_KIND", kind_of(values));
  source.define("OUT_KIND", kind_of(plan.output.dtype));
  define_nodata(source, *plan.nodata);
  return independent_launch(std::move(source), std::move(slots), plan.output.elements(),
                            group_size_for(device));
}

void add_wide(Recipe& recipe, Slot from, Slot to, const ScalePlan& plan, Target target) {
  ScalePlan weighed = plan;
  weighed.is_mean = false;
  weighed.nodata.reset();
  if (plan.arithmetic == Arithmetic::nearest) {  // alpha alone changes the elements
    weighed.arithmetic = Arithmetic::real;
    for (const int axis : {kDepth, kHeight, kWidth}) {
      AxisTaps& taps = weighed.axes[axis];
      taps.count.assign(taps.outputs, 1);
      for (int64_t i = 0; i < taps.outputs; ++i) taps.weights.push_back(1 - taps.outside_of(i));
      weighed.passes.emplace_back().axis = axis;
    }
  }
  ScalePasses passes(weighed, target.device);
  passes.sums.uses_double = false;
  passes.weighs_in_pairs = true;
  const int64_t extent =
      std::max(target.storage.of_input(plan.input).reach(plan.input), plan.output.elements());
  Source source = passes.source({"wide", "scale_wide"}, Tier::general, extent);
  define_whole_scale(source, recipe, passes, target.storage);
  source.define("EMULATES_DOUBLE", true);
  source.define("HAS_NODATA", plan.nodata.has_value());
  if (plan.nodata) define_nodata(source, *plan.nodata);
  source.size("MAY_OVERSHOOT", plan.has_negative_weights());
  source.size("ALPHA_CHANNELS", plan.alpha_channels);
  recipe.name = recipe_name(plan.input.dtype, "scale_wide");
  recipe.launches.push_back(independent_launch(std::move(source), {from, to, Slot::tables},
                                               plan.output.elements(), group_size_for(target.device)));
  recipe.launches.back().item_steps = int64_t(
      std::min(double(passes.widths[0]) * double(passes.widths[1]) * double(passes.widths[2]), 0x1p40));
}

std::vector<Stage> stages_of(const ScalePlan& plan, Target target);

// The stages of `inner`, each within `extend(recipe, from, to, stage, inner)`. Its input lies as `storage`
// says.
template <class Extend>
std::vector<Stage> around(ScalePlan inner, const Storage& storage, Target target, const Extend& extend) {
  const auto kept = std::make_shared<const std::pair<ScalePlan, Storage>>(std::move(inner), storage);
  std::vector<Stage> found = stages_of(kept->first, {kept->second, target.device, target.tier});
  for (Stage& stage : found)
    stage = [=](Recipe& recipe, Slot from, Slot to) { extend(recipe, from, to, stage, kept->first); };
  return found;
}

std::vector<Stage> masked_stages(const ScalePlan& plan, Target target) {
  const auto mask = std::make_shared<ScalePlan>(plan.mask());
  mask->input.dtype = plan.input.dtype;
  mask->border_element = plan.border_element;
  mask->nodata = plan.nodata;
  ScalePasses counting(*mask, target.device);
  counting.sums.marks_missing = std::exchange(counting.sums.skips_missing, false);
  const Stage count = weighted_stages(counting, target)[0];
  return around(plan.unmasked(), target.storage, target,
                [=, &plan, mask = mask](Recipe& recipe, Slot from, Slot to, const Stage& stage,
                                        const ScalePlan& unmasked) {
                  const Slot missing = recipe.add_scratch(mask->output.bytes()),
                             values = recipe.add_scratch(unmasked.output.bytes());
                  count(recipe, from, missing);
                  stage(recipe, from, values);
                  recipe.launches.push_back(
                      mask_launch(plan, unmasked.output.dtype, {values, missing, to}, target.device));
                });
}

std::vector<Stage> min_valid_stages(const ScalePlan& plan, Target target) {
  const auto run_alone = [](Recipe& recipe, Slot from, Slot to, const Stage& stage, const ScalePlan&) {
    stage(recipe, from, to);
  };
  const std::vector<Stage> counts =
      around(plan.counting(), target.storage.of_copy(plan.input), target, run_alone);
  if (counts.empty()) return {};
  return around(plan.without_min_valid(), target.storage, target,
                [=, &plan, count = counts[0]](Recipe& recipe, Slot from, Slot to, const Stage& stage,
                                              const ScalePlan&) {
                  stage(recipe, from, to);
                  add_min_valid(recipe, from, to, plan, *plan.min_valid, count, target);
                });
}

// The input becomes a dense copy, in the working dtype or premultiplied. With alpha, the result is a copy
// too.
std::vector<Stage> copying_stages(const ScalePlan& plan, Target target) {
  ScalePlan working = plan.working();
  working.axes = plan.axes;  // nearest's kernel has a border of its own
  if (plan.alpha_channels) {
    working.input.dtype = premultiplied_dtype(plan);
    working.border_element = converted(plan.border_value, working.input.dtype);
  } else {
    working.output.dtype = plan.output.dtype;
  }
  const Storage copy = target.storage.of_copy(plan.input);
  return around(
      std::move(working), copy, target,
      [=, &plan](Recipe& recipe, Slot from, Slot to, const Stage& stage, const ScalePlan& scaled) {
        const Slot copied = recipe.add_scratch(scaled.input.bytes());
        if (!plan.alpha_channels) {
          recipe.launches.push_back(cast_launch(plan.input, plan.working_dtype, false, from, copied, target));
          return stage(recipe, copied, to);
        }
        const Slot result = recipe.add_scratch(scaled.output.bytes());
        recipe.launches.push_back(alpha_launch(true, plan, from, copied, target));
        stage(recipe, copied, result);
        recipe.launches.push_back(
            alpha_launch(false, plan, result, to, {kDense, target.device, target.tier}));
      });
}

std::vector<Stage> stages_of(const ScalePlan& plan, Target target) {
  const DType input = plan.input.dtype, working = plan.working_dtype;
  if (plan.clip) {
    return around(
        plan.unclipped(), target.storage, target,
        [=, &plan](Recipe& recipe, Slot from, Slot to, const Stage& stage, const ScalePlan&) {
          stage(recipe, from, to);
          recipe.launches.push_back(clip_launch(*plan.clip, plan.output.elements(), to, target.device));
        });
  }
  if (plan.min_valid) return min_valid_stages(plan, target);
  if (plan.arithmetic == Arithmetic::votes) return voting_stages(plan, target);
  if (!plan.alpha_channels && (plan.arithmetic == Arithmetic::nearest || (!plan.nodata && only_weight(plan))))
    return nearest_stages(plan, target);
  if (plan.is_masked) return masked_stages(plan, target);
  if (working == DType::f64 && emulates_double(input, plan.output.dtype, target.device)) {
    if (target.tier == Tier::family) return {};
    return {[=, &plan](Recipe& recipe, Slot from, Slot to) { add_wide(recipe, from, to, plan, target); }};
  }
  // The refusal names the caller's dtype, not the working one.
  if (working == DType::f64) check_float64(input, plan.output.dtype, target.device);
  const bool holds_input =
      input == working || working == DType::f64 || (working == DType::f32 && fits_float32(input));
  if (plan.alpha_channels || !holds_input) return copying_stages(plan, target);
  return weighted_stages(ScalePasses(plan, target.device), target);
}

}  // namespace

std::vector<Candidate> candidates(const ScalePlan& plan, Target target) {
  return candidates_of(stages_of(plan, target));
}

}  // namespace pyacl::gpu
