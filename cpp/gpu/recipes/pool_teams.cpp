// Large windows that overlap little, through cl/pool_teams.cl.
#include <numeric>

#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// As cl/pool_teams.cl describes them.
struct Teams {
  int64_t lanes = 1, run = 1, columns = 1, height = 1, width = 1, batch = 8, batch_width = 4, merges = 0;
  PerAxis<int64_t> split{1, 1, 1}, splits{1, 1, 1};

  int64_t members() const { return height * width; }
  int64_t all_splits() const { return splits[kDepth] * splits[kHeight] * splits[kWidth]; }
};

// A plan and its input's strides, where a window over whole rows is one long row.
struct Joined {
  PoolPlan plan;
  Strides strides;

  Joined(const PoolPlan& given, const Storage& storage)
      : plan(given), strides(storage.of_input(given.input)) {
    const auto covers_whole = [](const WindowAxis& axis) {
      return axis.outputs == 1 && axis.before == 0 && axis.kernel == axis.size && axis.dilation == 1 &&
             !axis.is_adaptive();
    };
    WindowAxis& width = plan.axes[kWidth];
    for (int index : {kHeight, kDepth}) {
      WindowAxis& axis = plan.axes[index];
      if (!covers_whole(width) || !covers_whole(axis) ||
          strides.spatial[index] != width.size * strides.spatial[kWidth] ||
          (plan.with_indices() && plan.index_steps[index] != width.size * plan.index_steps[kWidth])) {
        break;
      }
      plan.input.size[kWidth] = width.size = width.kernel = width.size * axis.size;
      plan.input.size[index] = 1;
      width.stride = 1;
      axis = WindowAxis{};
    }
  }

  // How many taps along the width one aligned load can take.
  int64_t run_length() const {
    const WindowAxis& width = plan.axes[kWidth];
    if (plan.input.inner > 1 || strides.spatial[kWidth] != 1 || width.dilation > 1 ||
        width.interior().size() < width.outputs)
      return 1;
    const int64_t common = std::gcd(std::gcd(strides.row_alignment(plan.input), width.kernel), width.before);
    return lanes_dividing(width.outputs > 1 ? std::gcd(common, width.stride) : common, plan.input.dtype);
  }
};

int64_t teams_in_group(const Teams& teams, const DeviceInfo& device) {
  return group_size_for(device) / (teams.columns * teams.members());
}

int64_t groups_of(const PoolPlan& plan, const Teams& teams, const DeviceInfo& device) {
  const int64_t pixels = plan.output.elements() / plan.output.inner;
  return ceil_div(pixels * ceil_div(plan.output.inner / teams.lanes, teams.columns) * teams.all_splits(),
                  teams_in_group(teams, device));
}

// The even share of `count` that is at most `most`.
int64_t even_share(int64_t count, int64_t most) { return ceil_div(count, ceil_div(count, most)); }

// Splits the outer axes first, so that each team reads long runs of memory.
void split_windows(const PoolPlan& plan, int64_t wanted, Teams& teams) {
  const PerAxis<int64_t> units = {1, teams.height * teams.batch / teams.batch_width,
                                  teams.width * teams.run * teams.batch_width};
  for (const int axis : {kDepth, kHeight, kWidth}) {
    const int64_t reads = plan.axes[axis].most_reads();
    teams.split[axis] = round_up(ceil_div(reads, wanted), units[axis]);
    teams.splits[axis] = ceil_div(reads, teams.split[axis]);
    wanted = std::max<int64_t>(wanted / teams.splits[axis], 1);
  }
}

Teams choose_teams(const Joined& joined, const DeviceInfo& device) {
  const PoolPlan& plan = joined.plan;
  const int64_t group_size = group_size_for(device), total_bytes = total_sizes(plan, 0, device).total;
  const bool is_large = plan.input.bytes() >= kLargeBytes;
  Teams teams;
  if (is_large) {  // wider loads are further programs
    const int64_t fitting = power_of_two_below(local_budget(device) / (group_size * total_bytes));
    teams.lanes = std::min(pixel_lanes(plan.input, joined.strides), fitting);
    teams.run = joined.run_length();
  }
  const int64_t load_bytes = teams.lanes * teams.run * size_of(plan.input.dtype);
  if (is_large) teams.batch = load_bytes <= 2 ? 16 : load_bytes <= 4 ? 8 : 4;
  teams.columns = even_share(plan.input.inner / teams.lanes, std::min<int64_t>(32, group_size));

  const int64_t row = plan.axes[kWidth].most_reads() / teams.run, rows = plan.axes[kHeight].most_reads();
  const int64_t least_loads = 2 * teams.batch, loads = plan.most_reads() / teams.run;
  const int64_t members = std::min(power_of_two_below(loads / least_loads), group_size / teams.columns);
  teams.width = even_share(row, members);
  teams.height = even_share(rows, members / teams.width);
  if (is_large)
    teams.batch_width =
        rows == 1 ? teams.batch : std::min(power_of_two_below(ceil_div(row, teams.width)), teams.batch);

  const int64_t wanted = std::min(16 * device.compute_units / groups_of(plan, teams, device),
                                  loads / (least_loads * teams.members()));
  split_windows(plan, std::clamp<int64_t>(wanted, 1, 2048), teams);
  return teams;
}

// Few channels to a work-group, so that its team is large.
Teams merging_teams(const PoolPlan& plan, const Teams& first, const DeviceInfo& device) {
  Teams teams;
  teams.merges = first.all_splits();
  teams.columns = even_share(plan.input.inner, std::min<int64_t>(8, group_size_for(device)));
  teams.width = std::min(power_of_two_below(teams.merges / 4), group_size_for(device) / teams.columns);
  return teams;
}

Launch team_launch(const Joined& joined, const Teams& teams, Slot partials, Target target) {
  const PoolPlan& plan = joined.plan;
  const int64_t groups = groups_of(plan, teams, target.device), group_size = group_size_for(target.device);
  const int64_t extent = std::max(groups * group_size * teams.lanes,
                                  2 * (joined.strides.reach(plan.input) + plan.window_taps()));
  Source source = pool_source(plan, {"pool_totals", "pool_teams"}, false, extent, target);
  define_strides(source, "IN", joined.strides);
  define_strides(source, "OUT", target.storage.of_output(plan.output));
  define_alignment(source, plan.input.dtype, teams.lanes * teams.run,
                   teams.run > 1 ? teams.run : joined.strides.pixel_alignment(plan.input));
  source.define("TAPS_IN_ORDER", false);
  source.define("LANES", teams.lanes);
  source.define("RUN", teams.run);
  source.define("BATCH", teams.batch);
  source.setting("BATCH_W", teams.batch_width);
  source.setting("COLUMNS", teams.columns);
  source.size("TEAM_H", teams.height);
  source.size("TEAM_W", teams.width);
  source.size("TEAMS", teams_in_group(teams, target.device));
  for (int axis : {kDepth, kHeight, kWidth}) {
    source.size(on_axis("SPLIT", axis), teams.split[axis]);
    source.size(on_axis("SPLITS", axis), teams.splits[axis], plan.axes[axis].size == 1);
  }
  source.size("MERGES", teams.merges, teams.merges == 0);
  Launch launch = cooperative_launch(std::move(source), {Slot::input, Slot::output, Slot::indices, partials},
                                     groups, group_size);
  launch.item_steps =
      teams.merges ? 1 : plan.most_reads() * teams.lanes / (teams.members() * teams.all_splits());
  return launch;
}

}  // namespace

int64_t row_taps(const PoolPlan& plan, const Storage& storage) {
  return Joined(plan, storage).plan.axes[kWidth].kernel;
}

Recipe team_recipe(const PoolPlan& plan, Target target) {
  const Joined joined(plan, target.storage);
  const Teams teams = choose_teams(joined, target.device);
  Recipe recipe{
      pool_name(plan, "teams", {teams.all_splits(), teams.height, teams.width, teams.lanes * teams.run})};
  const bool merges = teams.all_splits() > 1;
  const Slot partials = merges ? recipe.add_scratch(teams.all_splits() * plan.output.elements() *
                                                    total_sizes(plan, 0, target.device).total)
                               : Slot::none;
  recipe.launches = {team_launch(joined, teams, partials, target)};
  if (merges)
    recipe.launches.push_back(
        team_launch(joined, merging_teams(plan, teams, target.device), partials, target));
  return recipe;
}

}  // namespace pyacl::gpu
