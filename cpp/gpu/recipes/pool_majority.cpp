// The most frequent value, through cl/pool_majority.cl.
#include "gpu/recipes/pool.h"

namespace pyacl::gpu {

Recipe majority_recipe(const PoolPlan& plan, Target target) {
  // A network's keys lie in registers. Counting a window's values one by one takes up to its size squared.
  constexpr int64_t kMaxNetworkTaps = 64, kMaxCountedTaps = 256;
  const DeviceInfo& device = target.device;
  const int64_t reads = most_reads(plan), outputs = plan.output.elements(),
                capacity = power_of_two_above(reads);
  const bool knows_sides =
      target.tier == Tier::specialised ||
      (target.tier == Tier::family &&
       !std::any_of(plan.axes.begin(), plan.axes.end(), std::mem_fn(&WindowAxis::is_adaptive)));
  const bool has_network = knows_sides && plan.window_taps() <= kMaxNetworkTaps,
             sorts = reads > kMaxCountedTaps;

  Source source = pool_source(plan, {"pool_majority"}, has_network, 2 * capacity, target);
  define_arrays(source, plan, 1, target.storage);
  source.define("SORTS", sorts);
  source.define(
      "NETWORK_STAGES",
      has_network ? __builtin_ctzll(power_of_two_above(std::max<int64_t>(plan.window_taps(), 2))) : 0);
  Recipe recipe{pool_name(plan, sorts ? "sorted" : has_network ? "network" : "counted", {})};
  if (!sorts) {
    recipe.launches = {
        independent_launch(std::move(source), {Slot::input, Slot::output}, outputs, group_size_for(device))};
    recipe.launches[0].item_steps = reads * reads / 4;
    return recipe;
  }
  // Scratch for all the work-groups is at most 64 MB, or one window.
  const int64_t key_bytes = std::max(4, size_of(plan.input.dtype));
  const int64_t groups = std::clamp((int64_t{64} << 20) / (capacity * key_bytes), int64_t{1},
                                    std::min(outputs, 8 * std::max<int64_t>(device.compute_units, 1)));
  source.size("ITEMS", outputs);
  source.size("CAPACITY", capacity);
  source.size("GROUPS", groups);
  const Slot scratch = recipe.add_scratch(groups * capacity * key_bytes);
  recipe.launches = {cooperative_launch(std::move(source), {Slot::input, Slot::output, scratch}, groups,
                                        group_size_for(device))};
  recipe.launches[0].item_steps = ceil_div(outputs, groups) * capacity;
  return recipe;
}

}  // namespace pyacl::gpu
