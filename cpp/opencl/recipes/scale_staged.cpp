// A scale between two dtypes, or with missing values or alpha.
#include "opencl/recipes/scale_passes.h"

namespace pyacl::opencl {
namespace {

Launch cast_launch(const Tensor& from, DType to, Slot source_slot, Slot target_slot, bool by_way_of_float,
                   const DeviceInfo& device) {
  const int64_t lanes = kVectorBytes / std::max(size_of(from.dtype), size_of(to));
  const bool rounds_twice = !is_float(from.dtype) && size_of(from.dtype) >= 4 && to == DType::bf16;
  Source source({"cast"}, Tier::general, from.elements());
  define_types(source, from.dtype, to,
               from.dtype == DType::f64 || to == DType::f64 || (rounds_twice && device.has_float64), device);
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
  Source source({"alpha"}, Tier::general, elements);
  define_types(source, from, to, uses_double, device);
  source.define("IN_KIND", kind_of(from));
  source.define("OUT_KIND", kind_of(to));
  source.define("MULTIPLIES", multiplies);
  source.size("ALPHA_CHANNELS", plan.alpha_channels);
  source.bits("UNIT_BITS",
              (uses_double ? Element::of(plan.alpha_unit) : Element::of(float(plan.alpha_unit))).bits);
  return independent_launch(std::move(source),
                            {multiplies ? Slot::input : scratch, multiplies ? scratch : Slot::output},
                            elements, group_size_for(device));
}

// `recipe` is the working plan's. Its passes, if it has several, take turns with the two scratches.
Recipe between_casts(Recipe recipe, const ScalePlan& plan, const ScalePlan& working,
                     const DeviceInfo& device) {
  const auto other_than = [](Slot slot) {
    return slot == Slot::scratch ? Slot::second_scratch : Slot::scratch;
  };
  const auto reserve = [&](Slot slot, const Tensor& tensor) {
    int64_t& bytes = slot == Slot::scratch ? recipe.scratch_bytes : recipe.second_scratch_bytes;
    bytes = std::max(bytes, tensor.bytes());
    return slot;
  };
  if (plan.alpha_channels || plan.input.dtype != plan.working_dtype) {
    std::vector<Slot>& first = recipe.launches.front().arguments;
    const Slot slot = first[0] = reserve(other_than(first[1]), working.input);
    recipe.launches.insert(
        recipe.launches.begin(),
        plan.alpha_channels ? alpha_launch(true, plan, slot, device)
                            : cast_launch(plan.input, plan.working_dtype, Slot::input, slot, false, device));
  }
  if (plan.alpha_channels || plan.output.dtype != plan.working_dtype) {
    std::vector<Slot>& last = recipe.launches.back().arguments;
    const Slot slot = last[1] = reserve(other_than(last[0]), working.output);
    recipe.launches.push_back(plan.alpha_channels
                                  ? alpha_launch(false, plan, slot, device)
                                  : cast_launch(working.output, plan.output.dtype, slot, Slot::output,
                                                plan.rounds_by_way_of_float(), device));
  }
  return recipe;
}

Recipe present_recipe(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  ScalePlan working = plan.working();
  working.border_value = 1;
  const ScalePasses passes(working, device);
  Recipe recipe{recipe_name(plan.input.dtype, "scale_present"), {}};
  Source source = passes.source(recipe, {"scale_present"}, tier, plan.input, plan.output.dtype,
                                std::max(plan.input.elements(), plan.output.elements()));
  source.define("LONG_LOOPS", true);
  source.define("LANES", 1);
  source.size("OUT_KIND", kind_of(plan.output.dtype));
  source.size("OUTER_STRIDE", plan.input.elements() / plan.input.outer);
  source.bits("BORDER_ELEMENT", plan.border_element.bits);
  define_nodata(source, *plan.nodata);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables},
                                        plan.output.elements(), group_size_for(device))};
  recipe.launches[0].item_steps =
      int64_t(std::min(double(passes.widths[0]) * passes.widths[1] * passes.widths[2], 0x1p40));
  return recipe;
}

}  // namespace

std::vector<Candidate> staged_candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  if (plan.nodata && tier == Tier::family) return {};
  if (plan.nodata) return {[=, &plan, &device] { return present_recipe(plan, device, tier); }};
  const auto working = std::make_shared<ScalePlan>(plan.working());
  working->axes = plan.axes;  // nearest's kernel has a border of its own
  std::vector<Candidate> found = candidates(*working, device, tier);
  for (Candidate& candidate : found)
    candidate = [working, candidate, &plan, &device] {
      return between_casts(candidate(), plan, *working, device);
    };
  return found;
}

}  // namespace pyacl::opencl
