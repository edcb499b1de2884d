// The adjoint of a maximum, through cl/max_pool_backward.cl.
#include <numeric>

#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// Past these a work-item spills registers, or takes seconds to compile.
constexpr int64_t kMostSums = 32, kMostUnrolledTerms = 2048;

struct BackwardTile {
  int64_t height, width, lanes;
  bool is_regular;  // its sides are whole strides. If not, they are 1

  bool operator==(const BackwardTile& other) const {
    return std::tie(height, width, lanes) == std::tie(other.height, other.width, other.lanes);
  }
};

// The most windows that cover an element.
double most_windows(const MaxBackwardPlan& plan) {
  double windows = 1;
  for (const WindowAxis& axis : plan.axes)
    windows *= double(ceil_div(axis.span(), axis.is_adaptive() ? axis.kernel : axis.stride));
  return windows;
}

Recipe backward_recipe(const MaxBackwardPlan& plan, const BackwardTile& tile, const DeviceInfo& device,
                       Tier tier) {
  const Tensor& output = plan.output;
  double extent = double(plan.input.elements() + output.elements()) + double(kMostSums * output.row_length());
  for (const int axis : {kDepth, kHeight, kWidth})
    extent += double(plan.axes[axis].span() + output.size[axis]) *
              double(plan.index_steps[axis] + plan.input.row_length());
  Source source({"border", "window", "max_pool_backward"}, tier, int64_t(std::min(extent, 0x1p62)));
  define_types(source, output.dtype, output.dtype, output.dtype == DType::f64, device);
  define_shapes(source, output, plan.input);
  define_windows(source, plan.axes, plan.index_steps, plan.index_dtype, tile.is_regular);
  define_strides(source, "IN", Strides::dense(output));
  source.define("KNOWS_WINDOWS", tile.is_regular);
  source.setting("IN_KIND", kind_of(output.dtype));
  source.define("TILE_H", tile.height);
  source.define("TILE_W", tile.width);
  source.define("LANES", tile.lanes);
  const int64_t strides_across = tile.width / plan.axes[kWidth].stride;
  const bool has_runs = tile.is_regular && output.inner == 1 && tier == Tier::specialised;
  source.define("RUN_W", has_runs
                             ? lanes_dividing(std::gcd(strides_across, plan.input.row_length()), output.dtype)
                             : 1);
  const int64_t adjacent =
      tile.lanes == output.inner ? std::gcd(tile.width * tile.lanes, output.row_length()) : tile.lanes;
  source.define("STORE_LANES", tier == Tier::general ? 1 : lanes_dividing(adjacent, output.dtype));
  const int64_t items = output.outer * output.size[kDepth] * ceil_div(output.size[kHeight], tile.height) *
                        ceil_div(output.size[kWidth], tile.width) * (output.inner / tile.lanes);
  Launch launch = independent_launch(std::move(source), {Slot::input, Slot::output, Slot::indices}, items,
                                     group_size_for(device));
  launch.item_steps =
      int64_t(std::min(most_windows(plan) * double(tile.height * tile.width * tile.lanes), 0x1p40));
  return {recipe_name(output.dtype, "max_pool_backward", {tile.height, tile.width, tile.lanes}),
          {std::move(launch)}};
}

std::vector<BackwardTile> backward_tiles(const MaxBackwardPlan& plan, Tier tier) {
  if (tier == Tier::general) return {{1, 1, 1, false}};
  const Tensor& output = plan.output;
  const WindowAxis &rows = plan.axes[kHeight], &columns = plan.axes[kWidth];
  const int64_t lanes = lanes_dividing(lanes_dividing(output.inner, plan.index_dtype), output.dtype);
  std::vector<BackwardTile> tiles;
  const auto add = [&](int64_t strides_down, int64_t width, int64_t tried_lanes) {
    const int64_t height = rows.stride * (output.size[kHeight] > 1 ? strides_down : 1);
    const double sums = double(height) * double(width) * double(tried_lanes);
    if (sums <= kMostSums && sums * most_windows(plan) <= kMostUnrolledTerms)
      add_once(tiles, {height, width, tried_lanes, true});
  };
  if ((tier == Tier::specialised || are_settings(plan.axes)) &&
      std::none_of(plan.axes.begin(), plan.axes.end(), std::mem_fn(&WindowAxis::is_adaptive))) {
    // Planes get a tile as wide as the widest store that their rows allow.
    const int64_t wide = output.inner == 1
                             ? std::lcm(columns.stride, lanes_dividing(output.row_length(), output.dtype))
                             : columns.stride;
    // The more windows cover an element, the more a tall tile saves in loads.
    const int64_t usual = most_windows(plan) < 8 ? 1 : lanes == 1 ? 2 : 4;
    for (const int64_t strides_down : {usual, std::min<int64_t>(usual, 2), int64_t{1}, int64_t{2}})
      add(strides_down, wide, lanes);
    if (tier == Tier::family && !tiles.empty()) tiles.resize(1);
    add(2, columns.stride, lanes > 1 && tier == Tier::specialised ? lanes / 2 : lanes);
  }
  if (tiles.empty() || tier == Tier::specialised) add_once(tiles, {1, 1, lanes, false});
  return tiles;
}

}  // namespace

std::vector<Candidate> candidates(const MaxBackwardPlan& plan, Target target) {
  std::vector<Candidate> found;
  for (const BackwardTile& tile : backward_tiles(plan, target.tier))
    found.push_back([=, &plan] { return backward_recipe(plan, tile, target.device, target.tier); });
  return found;
}

}  // namespace pyacl::gpu
