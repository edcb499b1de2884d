#include "gpu/recipes/scale_tiles.h"

#include <numeric>

namespace pyacl::gpu {
namespace {

// A work-item keeps its weights in registers.
constexpr int64_t kMaxAcrossWeights = 64, kMaxBlockWeights = 128, kMaxDepthWeights = 12;

bool is_height_first(const ScalePasses& passes) { return passes.order[1] == kHeight; }

bool allows_tiles(const ScalePasses& passes, const DeviceInfo& device) {
  return device.has_local_memory && !passes.wraps && !passes.uses_double && !passes.wide_sums &&
         !passes.compensates && passes.order[0] == kDepth && passes.widths[kDepth] <= kMaxDepthWeights &&
         passes.widths[kWidth] <= kMaxAcrossWeights;
}

// Whether the first step is a plain weighted sum of the input's bytes, down the height.
bool reads_bytes_down(const ScalePasses& passes) {
  const ScalePass* pass = passes.pass_of(kHeight);
  return passes.plan.arithmetic == Arithmetic::fixed && is_height_first(passes) && !passes.pass_of(kDepth) &&
         pass && pass->product_shift == 0;
}

// Whether it can take two rows at once.
bool pairs_rows(const ScalePasses& passes) {
  if (!reads_bytes_down(passes)) return false;
  const std::vector<int32_t>& weights = passes.pass_of(kHeight)->weights;
  return std::all_of(weights.begin(), weights.end(),
                     [](int32_t weight) { return weight == int16_t(weight); });
}

// The bytes of a value between the steps: 2 if the pass down gives int16 for any bytes that it reads.
int64_t held_bytes(const ScalePasses& passes) {
  const ScalePass* pass = passes.pass_of(kHeight);
  if (!reads_bytes_down(passes)) return 4;
  const AxisTaps& taps = passes.plan.axes[kHeight];
  for (int64_t y = 0; y < taps.outputs; ++y) {
    int64_t least = pass->bias.empty() ? 0 : pass->bias[y], most = least;
    for (int64_t k = y * taps.width; k < (y + 1) * taps.width; ++k) {
      (pass->weights[k] < 0 ? least : most) += 255 * int64_t{pass->weights[k]};
    }
    if (least >> pass->shift < INT16_MIN || most >> pass->shift >= INT16_MAX) return 4;
  }
  return 2;
}

// With a pass over the depth, tiles do not cross from one slice into the next.
int64_t slice_blocks(const ScalePasses& passes, const ScaleTile& tile) {
  return round_up(tile.blocks.tops.size(), passes.pass_of(kDepth) ? tile.tile_blocks : 1);
}

// The kernel's table at LOWEST. Blocks go on into the next slice.
std::vector<int32_t> lowest_sources(const ScalePasses& passes, const ScaleTile& tile) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const bool by_pixel = is_height_first(passes);
  const std::vector<int64_t>& tops = tile.blocks.tops;
  std::vector<int32_t> lowest(by_pixel ? output.size[kWidth] : slice_blocks(passes, tile));
  int64_t least = by_pixel ? kMaxExtent : input.size[kHeight] + *std::min_element(tops.begin(), tops.end());
  for (size_t i = lowest.size(); i-- > 0;) {
    least = std::min(least, by_pixel ? passes.first_tap(kWidth, i) : tile.blocks.top(i));
    lowest[i] = int32_t(least);
  }
  return lowest;
}

// At most `most` blocks, and no more than the tiles of a volume's slice then need.
int64_t even_blocks(const ScalePasses& passes, const ScaleTile& tile, int64_t most) {
  const int64_t blocks = tile.blocks.tops.size();
  return passes.pass_of(kDepth) ? ceil_div(blocks, ceil_div(blocks, most)) : most;
}

// Narrows the tile until the part of a row that it reads fits.
bool fit_height_first(const ScalePasses& passes, const TileRequest& request, int64_t group_size,
                      int64_t capacity, ScaleTile& tile) {
  const int64_t inner = passes.plan.input.inner, outputs = passes.plan.output.size[kWidth];
  const int64_t item_lanes = tile.chunks * tile.down_lanes;
  const int64_t room = std::min(request.items * item_lanes, capacity / request.block_rows);
  if (room < passes.widths[kWidth] * inner) return false;
  const std::vector<int32_t> lowest = lowest_sources(passes, tile);
  for (int64_t tiles = ceil_div(outputs * inner, room); tiles <= outputs; tiles += 1 + tiles / 16) {
    const int64_t pixels = ceil_div(outputs, tiles);
    int64_t longest = 0;
    for (int64_t x = 0; x < outputs; ++x) {
      const int64_t begin = lowest[x - x % pixels] * inner & -tile.down_lanes;
      longest = std::max(longest, (passes.first_tap(kWidth, x) + passes.widths[kWidth]) * inner - begin);
    }
    tile.length = pixels * inner;
    tile.held_length = round_up(longest, item_lanes);
    if (tile.held_length > room) continue;
    const int64_t wanted = request.blocks_per_item * group_size * item_lanes / tile.held_length;
    tile.tile_blocks = even_blocks(
        passes, tile, std::clamp<int64_t>(wanted, 1, capacity / request.block_rows / tile.held_length));
    tile.held_rows = tile.tile_blocks * request.block_rows;
    return true;
  }
  return false;
}

// Shortens the tile until the rows that it reads fit.
bool fit_width_first(const ScalePasses& passes, const TileRequest& request, int64_t group_size,
                     int64_t capacity, ScaleTile& tile) {
  const int64_t row = passes.plan.output.row_length(), item_lanes = tile.chunks * tile.down_lanes;
  tile.held_length = tile.length =
      round_up(ceil_div(row, ceil_div(row, request.items * item_lanes)), item_lanes);
  for (int64_t most = request.blocks_per_item * group_size * item_lanes / tile.length; most > 0; most /= 2) {
    tile.tile_blocks = even_blocks(passes, tile, most);
    const std::vector<int32_t> lowest = lowest_sources(passes, tile);
    const int64_t blocks = lowest.size();
    tile.held_rows = 0;
    for (int64_t first = 0; first < blocks; first += std::gcd(tile.tile_blocks, blocks)) {
      for (int64_t block = first; block < first + tile.tile_blocks; ++block) {
        const int64_t top =
            block / blocks * passes.plan.input.size[kHeight] + tile.blocks.top(block % blocks);
        tile.held_rows = std::max(tile.held_rows, top + tile.blocks.span() - lowest[first]);
      }
    }
    if (tile.held_rows * tile.length <= capacity) return true;
  }
  return false;
}

// How many rows, from the first that a block or a tile reads, may lie above the array, and how many never
// lie below it.
void define_safe_rows(Source& source, const ScalePasses& passes, const ScaleTile& tile,
                      const std::vector<int32_t>& lowest) {
  const auto [highest, deepest] = std::minmax_element(tile.blocks.tops.begin(), tile.blocks.tops.end());
  const int64_t height = passes.plan.input.size[kHeight], blocks = slice_blocks(passes, tile);
  const int64_t all = passes.plan.output.outer * passes.plan.output.size[kDepth] * blocks;
  const int64_t from_end = all - (all - 1) / tile.tile_blocks * tile.tile_blocks;  // the last tile's blocks
  source.define("ROWS_ABOVE", std::max<int64_t>(0, -*highest));
  source.define("SAFE_ROWS", is_height_first(passes)
                                 ? height - *deepest
                                 : ceil_div(from_end, blocks) * height - lowest[(all - from_end) % blocks]);
}

}  // namespace

std::optional<ScaleTile> fit_tile(const ScalePasses& passes, const TileRequest& request,
                                  const DeviceInfo& device) {
  if (!allows_tiles(passes, device)) return std::nullopt;
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const int64_t row = (is_height_first(passes) ? input : output).row_length();
  const int64_t down_lanes = std::min(lanes_dividing(row, input.dtype), request.item_lanes);
  ScaleTile tile{RowBlocks(passes.plan.axes[kHeight], request.block_rows, pairs_rows(passes) ? 2 : 1),
                 std::min({lanes_dividing(input.inner, input.dtype), down_lanes, int64_t{8}}), down_lanes,
                 request.item_lanes / down_lanes};
  // Far apart, the rows of a block share nothing.
  if (request.block_rows * tile.blocks.taps / tile.blocks.step > kMaxBlockWeights ||
      tile.blocks.span() > 2 * kMaxBlockWeights)
    return std::nullopt;
  const auto fit = is_height_first(passes) ? fit_height_first : fit_width_first;
  if (!fit(passes, request, group_size_for(device), (local_budget(device) - 32) / held_bytes(passes), tile))
    return std::nullopt;
  return tile;
}

Recipe tiled_recipe(const ScalePasses& passes, const ScaleTile& tile, const DeviceInfo& device) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const int64_t block_rows = tile.blocks.offsets.size(), slices = output.outer * output.size[kDepth];
  const int64_t blocks = slices * slice_blocks(passes, tile);
  const int64_t extent =
      std::max({input.elements() + (tile.held_rows + tile.blocks.span()) * input.row_length(),
                (blocks + tile.tile_blocks) * block_rows * (output.row_length() + tile.length),
                slices * input.size[kHeight] + tile.held_rows});
  const std::vector<int32_t> lowest = lowest_sources(passes, tile);

  Recipe recipe{recipe_name(input.dtype, is_height_first(passes) ? "scale_height_first" : "scale_width_first",
                            tile.shape()),
                {}};
  Source source = passes.source(recipe, {"scale_tile", "scale_steps", "scale_tile_main"}, Tier::specialised,
                                input, input.dtype, extent);
  const std::pair<const char*, int64_t> constants[] = {
      {"LONG_LOOPS", true},
      {"HEIGHT_FIRST", is_height_first(passes)},
      {"LANES", tile.lanes},
      {"DOWN_LANES", tile.down_lanes},
      {"CHUNKS", tile.chunks},
      {"TILE_BLOCKS", tile.tile_blocks},
      {"TILE_LENGTH", tile.length},
      {"HELD_BYTES", held_bytes(passes)},
      {"HELD_ROWS", tile.held_rows},
      {"HELD_LENGTH", tile.held_length},
      {"BLOCK_ROWS", block_rows},
      {"BLOCK_TAPS", tile.blocks.taps},
      {"ROW_STEP", tile.blocks.step},
      {"BLOCK_SPAN", tile.blocks.span()},
      {"SLICE_BLOCKS", slice_blocks(passes, tile)},
      {"RECORD_HAS_BIAS", passes.has_bias(kHeight)},
      {"RECORDS", recipe.add_table(tile.blocks.records(passes, slice_blocks(passes, tile)))},
      {"LOWEST", recipe.add_table(lowest)}};
  for (const auto& [name, value] : constants) source.define(name, value);
  source.define("BLOCK_OFFSETS", tile.blocks.offsets);
  define_safe_rows(source, passes, tile, lowest);
  const int64_t groups = ceil_div(blocks, tile.tile_blocks) * ceil_div(output.row_length(), tile.length);
  recipe.launches = {cooperative_launch(std::move(source), {Slot::input, Slot::output, Slot::tables}, groups,
                                        group_size_for(device))};
  recipe.launches[0].item_steps = ceil_div(tile.held_rows * tile.held_length, group_size_for(device)) *
                                  (passes.widths[kDepth] + 1) *
                                  (passes.widths[kHeight] + passes.widths[kWidth]);
  return recipe;
}

}  // namespace pyacl::gpu
