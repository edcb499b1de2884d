// Scale with weights: the choice of kernel, cl/scale_direct.cl and cl/scale_pass.cl.
#include "gpu/recipes/scale_tiles.h"

namespace pyacl::gpu {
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
  source.define("LONG_LOOPS", tier == Tier::general || (tier == Tier::family && !passes.has_few_taps()) ||
                                  terms > kMaxUnrolledTerms);
  source.define("LANES", lanes);
  source.define("REPEATS", rows);
  source.size("OUTER_STRIDE", input.elements() / input.outer);
  const int64_t items = ceil_div(output.rows(), rows) * (output.row_length() / lanes);
  recipe.launches = {independent_launch(std::move(source), {Slot::input, Slot::output, Slot::tables}, items,
                                        group_size_for(device))};
  recipe.launches[0].item_steps = int64_t(std::min(terms, 0x1p40));
  return recipe;
}

// What each pass that is not the identity writes, with values in place of elements.
std::vector<std::pair<int, Tensor>> stages_of(const ScalePasses& passes) {
  std::vector<std::pair<int, Tensor>> stages;
  Tensor values = passes.plan.input;
  values.dtype = passes.uses_double && passes.plan.arithmetic == Arithmetic::real ? DType::f64 : DType::f32;
  for (const int axis : passes.order) {
    values.size[axis] = passes.plan.output.size[axis];
    if (passes.pass_of(axis)) stages.emplace_back(axis, values);
  }
  return stages;
}

bool has_room_between_passes(const ScalePasses& passes, const DeviceInfo& device) {
  const std::vector<std::pair<int, Tensor>> stages = stages_of(passes);
  const int64_t arrays = passes.plan.input.bytes() + passes.plan.output.bytes();
  const double most = double(std::min({device.max_buffer_bytes, device.memory_bytes / 8, 4 * arrays}));
  return std::all_of(stages.begin(), stages.end() - 1,
                     [=](const auto& stage) { return double(stage.second.bytes()) <= most; });
}

// A launch for each pass. Without `packs_rows`, it suits rows of any length.
Recipe passes_recipe(const ScalePasses& passes, bool packs_rows, const DeviceInfo& device, Tier tier) {
  const DType dtype = passes.plan.input.dtype;
  const std::vector<std::pair<int, Tensor>> stages = stages_of(passes);
  Recipe recipe{recipe_name(dtype, packs_rows ? "scale_packed_passes" : "scale_passes"), {}};
  Slot from = Slot::input;
  for (size_t i = 0; i < stages.size(); ++i) {
    const int axis = stages[i].first;
    const Tensor& values = stages[i].second;
    int64_t stride = values.inner;
    for (int later = axis + 1; later <= kWidth; ++later) stride *= values.size[later];
    const int64_t slabs = values.elements() / (values.size[axis] * stride);
    const int64_t lanes = std::min<int64_t>(lanes_dividing(packs_rows ? stride : values.inner, dtype), 8),
                  repeats = lanes > 2 ? 1 : 4;
    const int64_t extent =
        (slabs + repeats) * std::max(values.size[axis], passes.plan.input.size[axis]) * stride;
    Source source = passes.source_of_pass(recipe, axis, stride, axis == kWidth, tier, extent);
    source.define("IS_FIRST", i == 0);
    source.define("IS_LAST", i + 1 == stages.size());
    source.define("LONG_LOOPS", true);
    source.define("LANES", lanes);
    source.define("REPEATS", repeats);
    source.size("SLABS", slabs);
    const Slot to = i + 1 == stages.size() ? Slot::output : i == 0 ? Slot::scratch : Slot::second_scratch;
    if (to != Slot::output) (i == 0 ? recipe.scratch_bytes : recipe.second_scratch_bytes) = values.bytes();
    recipe.launches.push_back(independent_launch(
        std::move(source), {std::exchange(from, to), to, Slot::tables},
        ceil_div(slabs, repeats) * values.size[axis] * (stride / lanes), group_size_for(device)));
    recipe.launches.back().item_steps = passes.widths[axis] * lanes * repeats;
  }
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
constexpr TileRequest kHeightFirstTiles[] = {{4, 8, 256, 1}, {8, 4, 128, 1},  {4, 8, 128, 2}, {8, 4, 64, 2},
                                             {2, 8, 256, 2}, {2, 16, 128, 1}, {1, 8, 256, 1}};
constexpr TileRequest kWidthFirstTiles[] = {{8, 4, 32, 2}, {4, 4, 32, 2},  {4, 4, 256, 2}, {8, 4, 256, 2},
                                            {4, 4, 64, 4}, {16, 4, 32, 1}, {2, 4, 64, 1}};

// Whether outputs share so few taps that a tile would only add work.
bool shares_no_taps(const ScalePasses& passes) {
  const double taps = double(passes.widths[0]) * passes.widths[1] * passes.widths[2];
  return taps <= 16 && taps * passes.plan.output.elements() <= 1.25 * passes.plan.input.elements();
}

}  // namespace

std::vector<Candidate> candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  if (plan.signal_axis() != ScalePlan::kNoSignalAxis) {
    const auto table = std::make_shared<const ScalePlan>(plan.tabulated());
    std::vector<Candidate> found = candidates(*table, device, tier);
    for (Candidate& candidate : found) candidate = [table, candidate] { return candidate(); };
    return found;
  }
  if (plan.clip || plan.nodata || plan.alpha_channels || plan.input.dtype != plan.working_dtype ||
      plan.output.dtype != plan.working_dtype)
    return staged_candidates(plan, device, tier);
  if (plan.arithmetic == Arithmetic::nearest || only_weight(plan))
    return nearest_candidates(plan, device, tier);
  const ScalePasses passes(plan, device);
  const auto direct = [&](int64_t rows, int64_t lanes) -> Candidate {
    return [=, &device] { return direct_recipe(passes, rows, lanes, device, tier); };
  };
  const int64_t lanes = lanes_dividing(plan.input.inner, plan.input.dtype), rows = lanes > 1 ? 2 : 4;
  if (tier == Tier::general) return {direct(1, 1)};

  // Without tiles, each output is made by itself if its taps are few.
  std::vector<Candidate> untiled = {direct(rows, lanes)};
  const auto in_passes = [&](bool packs_rows) -> Candidate {
    return [=, &device] { return passes_recipe(passes, packs_rows, device, tier); };
  };
  if (!passes.has_few_taps() && has_room_between_passes(passes, device)) {
    untiled = {in_passes(true)};
    if (tier == Tier::family && lanes * size_of(plan.input.dtype) < kVectorBytes)
      untiled.push_back(in_passes(false));
  }
  if (tier == Tier::family) return untiled;
  untiled.push_back(direct(2 * rows, lanes));

  std::vector<ScaleTile> tiles;
  const auto try_wish = [&](const TileRequest& request) {
    if (const auto tile = fit_tile(passes, request, device)) add_once(tiles, *tile);
  };
  try_wish(usual_request(passes));
  for (const TileRequest& request : passes.order[1] == kHeight ? kHeightFirstTiles : kWidthFirstTiles)
    try_wish(request);
  std::vector<Candidate> found;
  for (const ScaleTile& tile : tiles)
    found.push_back([=, &device] { return tiled_recipe(passes, tile, device); });
  found.insert(shares_no_taps(passes) ? found.begin() : found.end(), untiled.begin(), untiled.end());
  return found;
}

}  // namespace pyacl::gpu
