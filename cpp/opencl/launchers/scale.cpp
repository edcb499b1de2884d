// Scale with weights: the choice of kernel, and cl/scale_direct.cl.
#include "opencl/launchers/scale_tiles.h"

namespace pyacl::opencl {
namespace {

constexpr int64_t kMaxUnrolledTerms = 1024;

Recipe direct_recipe(const ScalePasses& passes, int64_t rows, int64_t lanes, const DeviceInfo& device,
                     Tier tier) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const double terms = double(passes.widths[0]) * passes.widths[1] * passes.widths[2] * rows * lanes;
  const int64_t extent = std::max(input.elements(), output.elements() + rows * output.row_length());
  Recipe recipe{recipe_name(input.dtype, "scale_direct", {rows, lanes}), {}};
  Source source = passes.source(recipe, {"scale_direct"}, tier, input, input.dtype, extent);
  source.define("LONG_LOOPS", tier == Tier::general || terms > kMaxUnrolledTerms);
  source.define("LANES", lanes);
  source.define("REPEATS", rows);
  source.size("OUTER_STRIDE", input.elements() / input.outer);
  const int64_t items = ceil_div(output.rows(), rows) * (output.row_length() / lanes);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables}, items,
                                        group_size_for(device))};
  return recipe;
}

std::vector<TileWish> tile_wishes(const ScalePasses& passes) {
  std::vector<TileWish> wishes;
  if (passes.order[1] == kHeight) {
    for (auto [rows, lanes] : {std::pair{4, 8}, {8, 4}, {4, 4}, {2, 16}, {2, 8}, {8, 2}, {8, 8}, {4, 16}}) {
      for (int items : {256, 128, 64}) wishes.push_back({rows, lanes, items, 1});
    }
  } else {
    for (auto [rows, lanes] : {std::pair{4, 4}, {8, 4}, {4, 8}, {2, 8}, {8, 2}, {8, 1}}) {
      for (auto [items, turns] : {std::pair{64, 2}, {64, 1}, {32, 2}, {256, 2}, {64, 4}})
        wishes.push_back({rows, lanes, items, turns});
    }
  }
  return wishes;
}

}  // namespace

std::vector<Candidate> candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  if (plan.arithmetic == Arithmetic::nearest) return nearest_candidates(plan, device, tier);
  const ScalePasses passes(plan, device);
  const auto direct = [&](int64_t rows, int64_t lanes) -> Candidate {
    return [=, &device] { return direct_recipe(passes, rows, lanes, device, tier); };
  };
  if (tier == Tier::general) return {direct(1, 1)};

  std::vector<ScaleTile> tiles;
  for (const TileWish& wish : tile_wishes(passes)) {
    if (const auto tile = fit_tile(passes, wish, device)) add_once(tiles, *tile);
  }
  std::vector<Candidate> found;
  for (const ScaleTile& tile : tiles)
    found.push_back([=, &device] { return tiled_recipe(passes, tile, device); });
  for (const int64_t rows : {4, 2, 8})
    found.push_back(direct(rows, lanes_dividing(plan.input.inner, plan.input.dtype)));
  return found;
}

}  // namespace pyacl::opencl
