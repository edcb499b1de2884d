// A scale between two dtypes, or with missing values, alpha or limits.
#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {
namespace {

bool casts_in_double(DType from, DType to, const DeviceInfo& device) {
  const bool rounds_twice = !is_float(from) && size_of(from) >= 4 && to == DType::bf16;
  return from == DType::f64 || to == DType::f64 || (rounds_twice && device.has_float64);
}

Launch cast_launch(const Tensor& from, DType to, Slot source_slot, Slot target_slot, bool by_way_of_float,
                   const DeviceInfo& device) {
  const int64_t lanes = kVectorBytes / std::max(size_of(from.dtype), size_of(to));
  Source source({"cast"}, Tier::general, from.elements());
  define_types(source, from.dtype, to, casts_in_double(from.dtype, to, device), device);
  source.define("IN_KIND", kind_of(from.dtype));
  source.define("OUT_KIND", kind_of(to));
  source.define("LANES", lanes);
  source.size("ELEMENTS", from.elements());
  source.define("BY_WAY_OF_FLOAT", by_way_of_float);
  return independent_launch(std::move(source), {source_slot, target_slot}, ceil_div(from.elements(), lanes),
                            group_size_for(device));
}

Launch alpha_launch(bool multiplies, const ScalePlan& plan, Slot scratch, const DeviceInfo& device) {
  const DType from = multiplies ? plan.input.dtype : plan.working_dtype,
              to = multiplies ? plan.working_dtype : plan.output.dtype;
  const int64_t elements = (multiplies ? plan.input : plan.output).elements();
  const bool uses_double = plan.working_dtype == DType::f64;
  Source source({"wide", "alpha"}, Tier::general, elements);
  define_types(source, from, to, uses_double, device);
  source.define("IN_KIND", kind_of(from));
  source.define("OUT_KIND", kind_of(to));
  source.define("EMULATES_DOUBLE", false);
  source.define("MULTIPLIES", multiplies);
  source.size("ALPHA_CHANNELS", plan.alpha_channels);
  source.bits("UNIT_BITS",
              (uses_double ? Element::of(plan.alpha_unit) : Element::of(float(plan.alpha_unit))).bits);
  return independent_launch(std::move(source),
                            {multiplies ? Slot::input : scratch, multiplies ? scratch : Slot::output},
                            elements, group_size_for(device));
}

Launch clip_launch(const Clip& clip, int64_t elements, const DeviceInfo& device) {
  Source source({"clip"}, Tier::general, elements);
  define_types(source, clip.dtype, clip.dtype, false, device);
  const BitPatterns marked = clip.marked;
  const std::pair<const char*, uint64_t> patterns[] = {
      {"LOW", clip.low.bits},        {"HIGH", clip.high.bits},         {"FLIP", clip.flip},
      {"MAGNITUDE", clip.magnitude}, {"INFINITY_BITS", clip.infinity}, {"MARKED_MASK", marked.mask},
      {"MARKED_BITS", marked.first}};
  for (const auto& [name, bits] : patterns) source.bits(name, bits);
  source.size("HAS_MARKER", clip.has_marker);
  return independent_launch(std::move(source), {Slot::output}, elements, group_size_for(device));
}

// A recipe's launches, if it has several, take turns with the two scratches. This gives the one that `used`
// is not, with room for `tensor`.
Slot other_scratch(Recipe& recipe, Slot used, const Tensor& tensor) {
  const Slot slot = used == Slot::scratch ? Slot::second_scratch : Slot::scratch;
  int64_t& bytes = slot == Slot::scratch ? recipe.scratch_bytes : recipe.second_scratch_bytes;
  bytes = std::max(bytes, tensor.bytes());
  return slot;
}

// Makes the last launch write its `output` to scratch.
Slot divert_output(Recipe& recipe, const Tensor& output) {
  std::vector<Slot>& last = recipe.launches.back().arguments;
  return last[1] = other_scratch(recipe, last[0], output);
}

// `recipe` is the working plan's.
Recipe between_casts(Recipe recipe, const ScalePlan& plan, const ScalePlan& working,
                     const DeviceInfo& device) {
  if (plan.alpha_channels || plan.input.dtype != plan.working_dtype) {
    std::vector<Slot>& first = recipe.launches.front().arguments;
    const Slot slot = first[0] = other_scratch(recipe, first[1], working.input);
    recipe.launches.insert(
        recipe.launches.begin(),
        plan.alpha_channels ? alpha_launch(true, plan, slot, device)
                            : cast_launch(plan.input, plan.working_dtype, Slot::input, slot, false, device));
  }
  if (plan.alpha_channels || plan.output.dtype != plan.working_dtype) {
    const Slot slot = divert_output(recipe, working.output);
    recipe.launches.push_back(plan.alpha_channels
                                  ? alpha_launch(false, plan, slot, device)
                                  : cast_launch(working.output, plan.output.dtype, slot, Slot::output,
                                                plan.rounds_by_way_of_float(), device));
  }
  return recipe;
}

// Starts a program whose work-items each visit all the taps of one element of `plan`.
Source footprint_source(const ScalePlan& plan, const ScalePasses& passes, const char* file, Tier tier,
                        Recipe& recipe) {
  Source source = passes.source(recipe, {"wide", "scale_footprint", file}, tier, plan.input,
                                plan.output.dtype, std::max(plan.input.elements(), plan.output.elements()));
  source.define("LONG_LOOPS", true);
  source.define("LANES", 1);
  source.define("EMULATES_DOUBLE", passes.weighs_in_pairs);
  source.size("OUT_KIND", kind_of(plan.output.dtype));
  source.size("OUTER_STRIDE", plan.input.elements() / plan.input.outer);
  source.define("HAS_NODATA", plan.nodata.has_value());
  if (plan.nodata) define_nodata(source, *plan.nodata);
  return source;
}

Launch footprint_launch(Source source, std::vector<Slot> slots, const ScalePasses& passes,
                        const DeviceInfo& device) {
  Launch launch = independent_launch(std::move(source), std::move(slots), passes.plan.output.elements(),
                                     group_size_for(device));
  launch.item_steps =
      int64_t(std::min(double(passes.widths[0]) * passes.widths[1] * passes.widths[2], 0x1p40));
  return launch;
}

bool lacks_working_dtype(const ScalePlan& plan, const DeviceInfo& device) {
  return plan.working_dtype == DType::f64 && emulates_double(plan.input.dtype, plan.output.dtype, device);
}

Recipe wide_recipe(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  ScalePlan working = plan.working();
  working.border_value = 1;
  ScalePasses passes(working, device);
  if (lacks_working_dtype(plan, device)) {
    passes.uses_double = false;
    passes.weighs_in_pairs = true;
  }
  Recipe recipe{recipe_name(plan.input.dtype, "scale_wide"), {}};
  Source source = footprint_source(plan, passes, "scale_wide", tier, recipe);
  source.size("ALPHA_CHANNELS", plan.alpha_channels, true);
  source.bits("BORDER_ELEMENT", plan.border_element.bits);
  recipe.launches = {
      footprint_launch(std::move(source), {Slot::input, Slot::output, Slot::tables}, passes, device)};
  return recipe;
}

// `recipe` is that of `unmasked`.
Recipe with_mask(Recipe recipe, const ScalePlan& plan, const ScalePlan& unmasked, const DeviceInfo& device) {
  const DType dtype = unmasked.output.dtype;
  const Slot slot = divert_output(recipe, unmasked.output);
  const ScalePlan mask = plan.mask();
  ScalePasses passes(mask, device);
  passes.uses_double = casts_in_double(dtype, plan.output.dtype, device);
  Source source = footprint_source(plan, passes, "scale_mask", Tier::general, recipe);
  source.define("PICKS", plan.arithmetic == Arithmetic::nearest);
  source.define("VALUE_BYTES", size_of(dtype));
  source.define("VALUE_KIND", kind_of(dtype));
  recipe.launches.push_back(
      footprint_launch(std::move(source), {Slot::input, slot, Slot::output, Slot::tables}, passes, device));
  return recipe;
}

// The candidates of `inner`, each as `extend(its recipe, inner)`.
template <class Extend>
std::vector<Candidate> extended(ScalePlan inner, const DeviceInfo& device, Tier tier, const Extend& extend) {
  const auto kept = std::make_shared<const ScalePlan>(std::move(inner));
  std::vector<Candidate> found = candidates(*kept, device, tier);
  for (Candidate& candidate : found) candidate = [=] { return extend(candidate(), *kept); };
  return found;
}

}  // namespace

std::vector<Candidate> staged_candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  if (plan.clip) {
    return extended(plan.unclipped(), device, tier, [&](Recipe recipe, const ScalePlan&) {
      recipe.launches.push_back(clip_launch(*plan.clip, plan.output.elements(), device));
      return recipe;
    });
  }
  if (plan.is_masked) {
    return extended(plan.unmasked(), device, tier, [&](Recipe recipe, const ScalePlan& unmasked) {
      return with_mask(std::move(recipe), plan, unmasked, device);
    });
  }
  if (plan.nodata || lacks_working_dtype(plan, device)) {
    if (tier == Tier::family) return {};
    return {[=, &plan, &device] { return wide_recipe(plan, device, tier); }};
  }
  // The refusal names the caller's dtype, not the working one.
  if (plan.working_dtype == DType::f64) check_float64(plan.input.dtype, plan.output.dtype, device);
  ScalePlan working = plan.working();
  working.axes = plan.axes;  // nearest's kernel has a border of its own
  return extended(std::move(working), device, tier, [&](Recipe recipe, const ScalePlan& scaled) {
    return between_casts(std::move(recipe), plan, scaled, device);
  });
}

}  // namespace pyacl::gpu
