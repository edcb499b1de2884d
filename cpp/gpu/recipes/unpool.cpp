#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {
namespace {

// As in cl/unpool.cl.
enum class Step { check, claim, fetch };

Launch unpool_step(const UnpoolPlan& plan, Step step, Slot claims, const DeviceInfo& device) {
  const Tensor &input = plan.input, &output = plan.output;
  Source source({"unpool"}, Tier::general, std::max(input.elements(), output.elements()));
  define_types(source, input.dtype, input.dtype, false, device);
  source.size("STEP", int(step));
  source.size("INNER", input.inner);
  source.size("INPUT_POSITIONS", input.size[kDepth] * input.size[kHeight] * input.size[kWidth]);
  source.size("POSITIONS", plan.positions());
  Launch launch =
      independent_launch(std::move(source), {Slot::input, Slot::indices, claims, Slot::output},
                         (step == Step::fetch ? output : input).elements(), group_size_for(device));
  if (step != Step::fetch) launch.cleared = {claims, 4 * (step == Step::check ? 1 : output.elements())};
  if (step == Step::check) launch.refuse_index = [&plan](int64_t index) { plan.refuse_index(index); };
  return launch;
}

Recipe unpool_recipe(const UnpoolPlan& plan, const DeviceInfo& device) {
  // OpenCL 1.2 promises atomics of 32 bits only.
  if (plan.input.elements() > UINT32_MAX) {
    fail<DeviceError>("y has ", plan.input.elements(), " elements, and a GPU can unpool at most ", UINT32_MAX,
                      "; split the batch, or use device='cpu'");
  }
  Recipe recipe{recipe_name(plan.input.dtype, "unpool"), {}};
  const bool claims_in_output = size_of(plan.input.dtype) == sizeof(uint32_t);
  const Slot scratch = recipe.add_scratch(4 * (claims_in_output ? 1 : plan.output.elements()));
  for (const Step step : {Step::check, Step::claim, Step::fetch})
    recipe.launches.push_back(
        unpool_step(plan, step, claims_in_output && step != Step::check ? Slot::output : scratch, device));
  return recipe;
}

}  // namespace

std::vector<Candidate> candidates(const UnpoolPlan& plan, Target target) {
  if (target.tier == Tier::family) return {};
  return {[=, &plan] { return unpool_recipe(plan, target.device); }};
}

}  // namespace pyacl::gpu
