// Large windows, through cl/pool_teams.cl.
#include <numeric>

#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// Bounds the size of a reduction's Total.
int64_t total_bytes(const PoolPlan& plan) {
  const bool has_three_doubles =
      is_float(plan.input.dtype) && plan.squares && (plan.input.dtype == DType::f64 || plan.converts());
  return (has_three_doubles ? 24 : 16) + (plan.nodata ? 8 : 0);
}

struct Teams {
  int64_t lanes, run, columns, team, splits, merges;
};

bool covers_whole(const WindowAxis& axis) {
  return axis.outputs == 1 && axis.before == 0 && axis.kernel == axis.size && axis.dilation == 1;
}

// A window over whole rows is one long row.
PoolPlan with_rows_joined(PoolPlan plan) {
  WindowAxis& width = plan.axes[kWidth];
  for (int index : {kHeight, kDepth}) {
    WindowAxis& axis = plan.axes[index];
    if (!covers_whole(width) || !covers_whole(axis) || width.is_adaptive() || axis.is_adaptive() ||
        (plan.with_indices() && plan.index_steps[index] != width.size * plan.index_steps[kWidth])) {
      break;
    }
    plan.input.size[kWidth] = width.size = width.kernel = width.size * axis.size;
    plan.input.size[index] = 1;
    width.stride = 1;
    axis = WindowAxis{};
  }
  return plan;
}

// How many taps along the width one aligned load can take.
int64_t run_length(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  if (plan.input.inner > 1 || width.dilation > 1 || width.interior().size() < width.outputs) return 1;
  const int64_t common = std::gcd(std::gcd(width.size, width.kernel), width.before);
  return lanes_dividing(width.outputs > 1 ? std::gcd(common, width.stride) : common, plan.input.dtype);
}

int64_t items_of(const PoolPlan& plan, const Teams& teams) {
  const int64_t pixels = plan.output.elements() / plan.output.inner;
  return pixels * round_up(plan.output.inner / teams.lanes, teams.columns) * teams.team * teams.splits;
}

Teams choose_teams(const PoolPlan& plan, const DeviceInfo& device) {
  const int64_t group_size = group_size_for(device);
  Teams teams{1, 1, 1, 1, 1, 0};
  if (plan.input.bytes() >= kLargeBytes) {  // wider loads are further programs
    const int64_t fitting = power_of_two_below(local_budget(device) / (group_size * total_bytes(plan)));
    teams.lanes = std::min(lanes_dividing(plan.input.inner, plan.input.dtype), fitting);
    teams.run = run_length(plan);
  }
  teams.columns = std::min({power_of_two_above(plan.input.inner / teams.lanes), int64_t{32}, group_size});
  const int64_t loads = most_reads(plan) / teams.run;
  teams.team = std::min(power_of_two_below(loads / 8), group_size / teams.columns);
  const int64_t groups = ceil_div(items_of(plan, teams), group_size);
  teams.splits =
      std::clamp<int64_t>(std::min(16 * device.compute_units / groups, loads / (16 * teams.team)), 1, 2048);
  return teams;
}

Launch team_launch(const PoolPlan& plan, const Teams& teams, const DeviceInfo& device, Tier tier) {
  const int64_t items = items_of(plan, teams), group_size = group_size_for(device);
  const int64_t reach = plan.window_taps() + 8 * teams.team * teams.splits * teams.run;
  Source source =
      pool_source(plan, {"pool_teams"}, tier, false, std::max(items * teams.lanes, reach), device);
  source.define("TAPS_IN_ORDER", false);
  source.define("LANES", teams.lanes);
  source.define("RUN", teams.run);
  for (int axis : {kDepth, kHeight, kWidth})
    source.size(on_axis("READS", axis), plan.axes[axis].most_reads(), plan.axes[axis].most_reads() == 1);
  source.setting("COLUMNS", teams.columns);
  source.setting("TEAM", teams.team);
  source.size("SPLITS", teams.splits, teams.splits == 1);
  source.size("MERGES", teams.merges, teams.merges == 0);
  Launch launch =
      cooperative_launch(std::move(source), {Slot::input, Slot::output, Slot::indices, Slot::scratch},
                         ceil_div(items, group_size), group_size);
  launch.item_steps = teams.merges ? 1 : most_reads(plan) * teams.lanes / (teams.team * teams.splits);
  return launch;
}

}  // namespace

Recipe team_recipe(const PoolPlan& given, const DeviceInfo& device, Tier tier) {
  const PoolPlan plan = with_rows_joined(given);
  const Teams teams = choose_teams(plan, device);
  Recipe recipe{pool_name(plan, "teams", {teams.splits, teams.team, teams.lanes * teams.run}),
                {team_launch(plan, teams, device, tier)}};
  if (teams.splits > 1) {
    Teams merging = teams;
    merging.team = std::min(power_of_two_below(teams.splits), group_size_for(device) / teams.columns);
    merging.merges = std::exchange(merging.splits, 1);
    recipe.launches.push_back(team_launch(plan, merging, device, tier));
    recipe.scratch_bytes = teams.splits * plan.output.elements() * total_bytes(plan);
  }
  return recipe;
}

}  // namespace pyacl::gpu
