// The statistics that look at each tap, through cl/pool_majority.cl, cl/pool_median.cl and
// cl/pool_network.cl.
#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// A network's keys lie in registers.
bool has_network(const PoolPlan& plan, Tier tier) {
  constexpr double kMaxNetworkTaps = 64;
  const bool is_even =
      std::none_of(plan.axes.begin(), plan.axes.end(), std::mem_fn(&WindowAxis::is_adaptive));
  return plan.kernel_taps() <= kMaxNetworkTaps &&
         (tier == Tier::specialised || (tier == Tier::family && is_even));
}

Source ballot_source(const PoolPlan& plan, const char* file, int64_t extent, Target target) {
  const bool sorts_in_registers = has_network(plan, target.tier);
  std::vector<const char*> files = {"pool_ballots", file};
  if (sorts_in_registers) files.push_back("pool_network");
  Source source = pool_source(plan, files, sorts_in_registers, extent, target);
  const int64_t slots = sorts_in_registers ? std::max(int64_t(plan.kernel_taps()), int64_t{2}) : 1;
  source.define("NETWORK_STAGES", __builtin_ctzll(power_of_two_above(slots)));
  return source;
}

Recipe network_recipe(const PoolPlan& plan, Source source, const DeviceInfo& device) {
  const auto reads_all = [](const WindowAxis& axis) {
    return (repeats_input(axis.border) ? axis.fully_divided() : axis.interior()).size() == axis.outputs;
  };
  source.define("READS_ALL", std::all_of(plan.axes.begin(), plan.axes.end(), reads_all));
  const WindowAxis& rows = plan.axes[kHeight];
  const bool shares_rows =
      !rows.is_adaptive() && rows.kernel > 1 && rows.stride == 1 && rows.dilation == 1 && rows.outputs >= 4;
  const int64_t height = !shares_rows ? 1 : plan.kernel_taps() <= 32 ? 4 : 2;
  source.define("TILE_H", height);
  const int64_t items = plan.output.elements() / rows.outputs * ceil_div(rows.outputs, height);
  Launch launch =
      independent_launch(std::move(source), {Slot::input, Slot::output}, items, group_size_for(device));
  launch.item_steps = height * int64_t(plan.kernel_taps());
  return {pool_name(plan, "network", {}), {std::move(launch)}};
}

}  // namespace

Recipe median_recipe(const PoolPlan& plan, Target target) {
  const int64_t reads = plan.most_reads(), outputs = plan.output.elements(),
                group = group_size_for(target.device);
  Source source = ballot_source(plan, "pool_median", 2 * std::max(reads, outputs), target);
  Tensor pairs = plan.output;
  pairs.size[kHeight] *= 2;
  Strides results = plan.writes_middles() ? target.storage.of_copy(pairs).of_input(pairs)
                                          : target.storage.of_output(plan.output);
  source.size("UPPER", results.spatial[kHeight]);
  if (plan.writes_middles()) results.spatial[kHeight] *= 2;
  define_strides(source, "IN", target.storage.of_input(plan.input));
  define_strides(source, "OUT", results);
  source.define("IN_ALIGNMENT", size_of(plan.input.dtype));
  source.define("WRITES_MIDDLES", plan.writes_middles());
  if (has_network(plan, target.tier)) return network_recipe(plan, std::move(source), target.device);

  // Neighbouring work-items read neighbouring taps where windows overlap, or where a team shares one.
  const bool is_coalesced = plan.input.inner >= 8 || plan.axes[kWidth].stride <= 4;
  const bool has_teams = target.device.has_local_memory && reads >= 4 * group &&
                         (!is_coalesced || outputs < 256 * target.device.compute_units);
  source.define("TEAM", has_teams ? group : 1);
  const int64_t row = plan.axes[kWidth].kernel;
  source.define("TAPS_AT_ONCE", source.is_specialised() && row <= 16 ? row : 4);
  Recipe recipe{pool_name(plan, has_teams ? "bisected_by_teams" : "bisected", {}),
                {(has_teams ? cooperative_launch : independent_launch)(
                    std::move(source), {Slot::input, Slot::output}, outputs, group)}};
  recipe.launches[0].item_steps = 16 * reads / (has_teams ? group : 1);
  return recipe;
}

Recipe majority_recipe(const PoolPlan& plan, Target target) {
  // Counting a window's values one by one takes up to its size squared.
  constexpr int64_t kMaxCountedTaps = 256;
  const DeviceInfo& device = target.device;
  const int64_t reads = plan.most_reads(), outputs = plan.output.elements(),
                capacity = power_of_two_above(reads);
  const bool sorts = reads > kMaxCountedTaps;
  Source source = ballot_source(plan, "pool_majority", 2 * capacity, target);
  define_arrays(source, plan, 1, target.storage);
  source.define("SORTS", sorts);
  if (has_network(plan, target.tier)) return network_recipe(plan, std::move(source), device);
  Recipe recipe{pool_name(plan, sorts ? "sorted" : "counted", {})};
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
