// Scale with weights: the choice of kernel, and cl/scale_direct.cl.
#include "opencl/recipes/scale_tiles.h"

namespace pyacl::opencl {
namespace {

// Compilers take seconds over more.
constexpr int64_t kMaxUnrolledTerms = 256;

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
  recipe.launches[0].item_steps = int64_t(std::min(terms, 0x1p40));
  return recipe;
}

// The static rule.
TileRequest usual_request(const ScalePasses& passes) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const int64_t size = size_of(input.dtype);
  if (passes.order[1] == kWidth) {
    // Rows that do not hold whole packs are best written whole, so that few cache lines are shared.
    if (lanes_dividing(output.row_length(), output.dtype) < 4) return {8, size < 4 ? 2 : 1, 256, 2};
    return {passes.pass_of(kDepth) ? 4 : 8, 4, 32, 2};
  }
  // A tall block saves most where loads are narrow, or many outputs share a row that must be converted.
  const int64_t load_bytes = lanes_dividing(input.row_length(), input.dtype) * size;
  if (size == 1 && load_bytes < 8)
    return load_bytes == 4 ? TileRequest{2, 16, 128, 2} : TileRequest{8, 4, 256, 2};
  const bool shares_much = passes.widths[kHeight] * output.size[kHeight] >= 3 * input.size[kHeight];
  if (load_bytes < 8 || (shares_much && is_float(input.dtype))) return {8, 4, 128, 1};
  return {4, 8, 256, 1};
}

// What the tuner tries as well, and what takes the usual tile's place where that does not fit.
constexpr TileRequest kHeightFirstWishes[] = {{4, 8, 256, 1}, {8, 4, 128, 1},  {4, 8, 128, 2}, {8, 4, 64, 2},
                                              {2, 8, 256, 2}, {2, 16, 128, 1}, {1, 8, 256, 1}};
constexpr TileRequest kWidthFirstWishes[] = {{8, 4, 32, 2}, {4, 4, 32, 2},  {4, 4, 256, 2}, {8, 4, 256, 2},
                                             {4, 4, 64, 4}, {16, 4, 32, 1}, {2, 4, 64, 1}};

// Whether outputs share so few taps that a tile would only add work.
bool shares_no_taps(const ScalePasses& passes) {
  const double taps = double(passes.widths[0]) * passes.widths[1] * passes.widths[2];
  return taps <= 16 && taps * passes.plan.output.elements() <= 1.25 * passes.plan.input.elements();
}

}  // namespace

std::vector<Candidate> candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  if (plan.nodata || plan.alpha_channels || plan.input.dtype != plan.working_dtype ||
      plan.output.dtype != plan.working_dtype)
    return staged_candidates(plan, device, tier);
  if (plan.ruled_axis() != ScalePlan::kNoRuledAxis) {
    const auto table = std::make_shared<const ScalePlan>(plan.tabulated());
    std::vector<Candidate> found = candidates(*table, device, tier);
    for (Candidate& candidate : found) candidate = [table, candidate] { return candidate(); };
    return found;
  }
  if (plan.arithmetic == Arithmetic::nearest) return nearest_candidates(plan, device, tier);
  const ScalePasses passes(plan, device);
  const auto direct = [&](int64_t rows, int64_t lanes) -> Candidate {
    return [=, &device] { return direct_recipe(passes, rows, lanes, device, tier); };
  };
  const int64_t lanes = lanes_dividing(plan.input.inner, plan.input.dtype), rows = lanes > 1 ? 2 : 4;
  if (tier == Tier::general) return {direct(1, plan.output.bytes() < kLargeBytes ? 1 : lanes)};

  std::vector<ScaleTile> tiles;
  const auto try_wish = [&](const TileRequest& request) {
    if (const auto tile = fit_tile(passes, request, device)) add_once(tiles, *tile);
  };
  try_wish(usual_request(passes));
  for (const TileRequest& request : passes.order[1] == kHeight ? kHeightFirstWishes : kWidthFirstWishes)
    try_wish(request);
  std::vector<Candidate> found;
  for (const ScaleTile& tile : tiles)
    found.push_back([=, &device] { return tiled_recipe(passes, tile, device); });
  found.insert(shares_no_taps(passes) ? found.begin() : found.end(),
               {direct(rows, lanes), direct(2 * rows, lanes)});
  return found;
}

}  // namespace pyacl::opencl
