// Small windows, through cl/pool_tiles.cl and cl/pool_staged.cl.
#include <numeric>
#include <tuple>

#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// Past this many taps in unrolled loops, compiling takes long and gains nothing.
constexpr int64_t kMaxUnrolledTaps = 640;

// Past this many totals, a work-item spills registers.
constexpr int64_t kMaxTotals = 96;

struct Tile {
  int64_t height = 1, width = 1, lanes = 1;
  int64_t row_pack = 0;  // if rows are read in packs, their lanes
  int64_t bands = 0;     // if rows are staged, how many rows of tiles a work-group takes
  bool knows_windows = true;

  auto fields() const { return std::tie(height, width, lanes, row_pack, bands); }
  bool operator==(const Tile& other) const { return fields() == other.fields(); }
};

bool overhangs(const WindowAxis& axis) {
  return axis.is_adaptive() ||
         (axis.border != Border::exclude && axis.window(axis.outputs - 1).count < axis.kernel);
}

int64_t tile_span(const WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + axis.span();
}

// Whether a tile may have several outputs along `axis`.
bool can_tile(const WindowAxis& axis) {
  return !axis.is_adaptive() && axis.dilation == 1 && axis.stride <= 16;
}

struct StagedPacks {
  int64_t input, output;
};

// The most that any work-group holds, with room to start anywhere in a pack.
StagedPacks staged_packs(const PoolPlan& plan, const Tile& tile) {
  const WindowAxis& axis = plan.axes[kHeight];
  const int64_t per_plane = ceil_div(axis.outputs, tile.height);
  const auto row = [&](int64_t band, int64_t tap) {
    const int64_t position = band % per_plane * tile.height * axis.stride - axis.before + tap;
    return band / per_plane * axis.size + std::clamp<int64_t>(position, 0, axis.size - 1);
  };
  int64_t rows = 0;
  for (int64_t band = 0; band < per_plane; band += std::gcd(tile.bands, per_plane)) {
    rows = std::max(rows, row(band + tile.bands - 1, tile_span(axis, tile.height) - 1) - row(band, 0) + 1);
  }
  return {ceil_div(rows * plan.input.row_bytes(), kVectorBytes) + 1,
          ceil_div(tile.bands * tile.height * plan.output.row_bytes(), kVectorBytes) + 1};
}

int64_t band_items(const PoolPlan& plan, const Tile& tile) {
  return ceil_div(plan.output.size[kWidth], tile.width) * (plan.input.inner / tile.lanes);
}

Recipe tile_recipe(const PoolPlan& plan, const Tile& tile, Target target) {
  const auto& [depth, height, width] = plan.axes;
  const int64_t bands = plan.output.outer * depth.outputs * ceil_div(height.outputs, tile.height);
  const DeviceInfo& device = target.device;
  const int64_t row_taps = (tile.width > 1 ? tile_span(width, tile.width) : width.kernel) * tile.lanes;
  const int64_t slice_taps = (tile.height > 1 ? tile_span(height, tile.height) : height.kernel) * row_taps;
  const bool knows_windows = tile.knows_windows && (tile.row_pack || row_taps <= kMaxUnrolledTaps);
  const int64_t store_lanes =
      tile.row_pack
          ? lanes_dividing(std::gcd(tile.width * tile.lanes, plan.output.row_length()), plan.output.dtype)
          : lanes_dividing(tile.lanes, plan.output.dtype);

  std::vector<const char*> files = {"pool_tiles"};
  if (tile.bands) files.push_back("pool_staged");
  Source source = pool_source(plan, files, knows_windows, 0, target);
  define_arrays(source, plan, tile.row_pack ? 0 : tile.lanes, target.storage);
  if (tile.row_pack) define_alignment(source, plan.input.dtype, tile.row_pack, tile.row_pack);
  source.define("KNOWS_WINDOWS", knows_windows);
  source.define("DIVIDES_SLOWLY", knows_windows && plan.statistic == Statistic::mean && !plan.adds &&
                                      !plan.squares && !is_float(plan.input.dtype) &&
                                      size_of(plan.input.dtype) >= 4);
  source.define("TAPS_IN_ORDER",
                !plan.with_indices() || std::is_sorted(plan.index_steps.rbegin(), plan.index_steps.rend()));
  source.define("UNROLLED_AXES", !knows_windows || slice_taps > kMaxUnrolledTaps ? 1
                                 : depth.kernel * slice_taps > kMaxUnrolledTaps  ? 2
                                                                                 : 3);
  source.define("TILE_H", tile.height);
  source.define("TILE_W", tile.width);
  source.define("LANES", tile.lanes);
  source.define("STORE_LANES", store_lanes);
  source.define("ROW_PACK", tile.row_pack);
  source.define("STAGED", tile.bands > 0);
  if (tile.row_pack) source.define("ROW_SKEW", -width.before * tile.lanes & (tile.row_pack - 1));

  const std::vector<Slot> arguments = {Slot::input, Slot::output, Slot::indices};
  if (!tile.bands) {
    return {tile.row_pack ? pool_name(plan, "rows", {tile.height, tile.width, tile.row_pack})
                          : pool_name(plan, tile.knows_windows ? "tiles" : "looped_tiles",
                                      {tile.height, tile.width, tile.lanes}),
            {independent_launch(std::move(source), arguments, bands * band_items(plan, tile),
                                group_size_for(device))}};
  }
  const StagedPacks packs = staged_packs(plan, tile);
  source.define("BANDS", tile.bands);
  source.define("INPUT_PACKS", packs.input);
  source.define("OUTPUT_PACKS", packs.output);
  return {pool_name(plan, "staged", {tile.height, tile.width, tile.bands}),
          {cooperative_launch(std::move(source), arguments, ceil_div(bands, tile.bands),
                              group_size_for(device))}};
}

// The tiles that a plan allows, in the order in which they are asked for.
class TileChoices {
 public:
  TileChoices(const PoolPlan& plan, Target target)
      : plan_(plan),
        device_(target.device),
        tier_(target.tier),
        storage_(target.storage),
        strides_(storage_.of_input(plan.input)) {}

  void by_pixel(int64_t height, int64_t width, int64_t lanes) {
    // Wider results would leave each store with gaps.
    add({tile_side(plan_.axes[kHeight], height), tile_side(plan_.axes[kWidth], width),
         lanes_dividing(std::gcd(lanes, plan_.input.inner),
                        plan_.axes[kWidth].stride == 1 ? plan_.output.dtype : plan_.input.dtype)});
  }

  // A tile is `packs` times as wide as the fewest outputs that step over whole packs.
  void by_rows(int64_t height, int64_t packs, int64_t pack_bytes) {
    const WindowAxis& axis = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, pack = pack_bytes / size_of(plan_.input.dtype);
    if (pack < 2 || plan_.input.row_length() % pack != 0 || inner >= pack + 2) return;
    if (!strides_.has_dense_rows(plan_.input) || strides_.row_alignment(plan_.input) % pack != 0) return;
    if (repeats_input(plan_.border()) || overhangs(axis) || !can_tile(axis)) return;
    const int64_t width = axis.outputs == 1 ? 1 : packs * pack / std::gcd(pack, axis.stride * inner);
    if (axis.outputs > 1 && width * inner > 64) return;
    add({tile_side(plan_.axes[kHeight], height), width, inner, pack});
  }

  // A work-group takes as many bands as fill about `turns` turns of its work-items, and fit.
  void staged(int64_t height, int64_t width, int64_t turns) {
    const auto& [depth, rows, columns] = plan_.axes;
    if (tier_ != Tier::specialised || !device_.has_local_memory || plan_.border() > Border::replicate ||
        rows.is_adaptive())
      return;
    if (!strides_.is_dense(plan_.input) || storage_.middle_axis != kDepth) return;
    if (depth.size > 1 || depth.outputs > 1 || size_of(plan_.output.dtype) != size_of(plan_.input.dtype))
      return;
    Tile tile{tile_side(rows, height), tile_side(columns, width),
              lanes_dividing(plan_.input.inner, plan_.input.dtype)};
    for (tile.bands = std::max<int64_t>(1, turns * group_size_for(device_) / band_items(plan_, tile));
         tile.bands > 0; tile.bands = tile.bands * 3 / 4) {
      const StagedPacks packs = staged_packs(plan_, tile);
      if ((packs.input + packs.output) * kVectorBytes <= local_budget(device_)) return add(tile);
    }
  }

  std::vector<Tile> tiles;

 private:
  // A side of at most `most`. Where the size is known, one that wastes little.
  int64_t tile_side(const WindowAxis& axis, int64_t most) const {
    if (!can_tile(axis) || axis.outputs == 1) return 1;
    return tier_ == Tier::specialised ? ceil_div(axis.outputs, ceil_div(axis.outputs, most)) : most;
  }

  void add(const Tile& tile) {
    if (tile.height * tile.width * tile.lanes * (plan_.with_indices() || counts_taps(plan_) ? 2 : 1) <=
        kMaxTotals)
      add_once(tiles, tile);
  }

  const PoolPlan& plan_;
  const DeviceInfo& device_;
  Tier tier_;
  const Storage& storage_;
  const Strides strides_;
};

// The more windows overlap, the larger the tile, and the fewer its channels so that it stays in registers.
void choose_for_wide_pixels(TileChoices& choices, const PoolPlan& plan, int64_t lanes) {
  const int64_t size = size_of(plan.input.dtype), overlap = overlap_of(plan.axes[kWidth]);
  const int64_t usual = std::max<int64_t>(8 / size, 1), few = std::min<int64_t>(lanes, size == 1 ? 4 : 2);
  if (overlap >= (size == 1 ? 3 : 4) && plan.statistic == Statistic::mean) choices.by_pixel(6, 3, few);
  if (overlap >= (size == 1 ? 2 : 4)) choices.by_pixel(overlap >= 4 ? 5 : 4, 4, few);
  if (overlap >= 2) choices.by_pixel(4, 2, std::min<int64_t>(lanes, 4));
  if (plan.axes[kDepth].kernel > 2) choices.by_pixel(1, 1, lanes);
  choices.by_pixel(size == 1 ? 4 : 2, 1, usual);

  for (const int64_t tried : {lanes, usual}) {
    for (const auto& [height, width] : {std::pair{2, 1}, {4, 1}, {4, 2}})
      choices.by_pixel(height, width, tried);
  }
  choices.by_pixel(4, 4, few);
}

// Aligned rows go through registers. Others are staged, unless plain loads are wide enough to keep up.
void choose_for_narrow_pixels(TileChoices& choices, const PoolPlan& plan, int64_t lanes) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t size = size_of(plan.input.dtype), overlap = overlap_of(width);
  const bool is_deep = plan.axes[kDepth].kernel > 2;
  const int64_t height = overlap >= 4 && size < 4 ? 10 : overlap < 2 ? 2 : is_deep ? 8 : 4;
  const int64_t pack_bytes = overlap >= 2 && size >= 4 ? 16 : 8;
  if (plan.input.row_bytes() % pack_bytes == 0 && width.outputs > 1) choices.by_rows(height, 1, pack_bytes);
  if (size >= 4 && overlap < 2 && width.kernel <= 4) choices.by_pixel(4, 1, lanes);
  if (size == 1 && overlap < 2 && plan.input.inner == 1) choices.staged(8, 1, 2);
  if (size >= 4 && overlap >= 4) choices.by_pixel(6, 3, lanes);
  choices.staged(overlap >= 4 ? 10 : 8, 3, 1);
  choices.by_rows(4, 2, 2 * size);
  if (overlap >= 2) choices.by_pixel(8, 2, lanes);
  choices.by_pixel(is_deep ? 2 : 4, is_deep ? 3 : 1, lanes);

  for (const int64_t tried : {2, 4}) choices.by_rows(tried, 1, 16), choices.by_rows(tried, 1, 8);
  for (const auto& [rows, columns] : {std::pair{8, 1}, {16, 1}, {4, 3}, {4, 7}})
    choices.staged(rows, columns, columns == 1 ? 2 : 1);
  for (const auto& [rows, columns] : {std::pair{2, 1}, {8, 1}, {4, 3}})
    choices.by_pixel(rows, columns, lanes);
}

// The static rule's choice first, then what the tuner tries. A family also has a tile for rows of any length.
std::vector<Tile> tiles_for(const PoolPlan& plan, Target target) {
  const Tier tier = target.tier;
  if (tier == Tier::general) return {Tile{1, 1, 1, 0, 0, false}};
  const int64_t lanes = pixel_lanes(plan.input, target.storage.of_input(plan.input));
  const Tile any_windows{1, 1, lanes, 0, 0, false};
  if (tier == Tier::family && !are_short(plan.axes)) return {any_windows};
  TileChoices choices(plan, target);
  const bool is_wide = lanes * size_of(plan.input.dtype) >= 8;
  (is_wide ? choose_for_wide_pixels : choose_for_narrow_pixels)(choices, plan, lanes);
  choices.by_pixel(1, 1, lanes);
  std::vector<Tile>& tiles = choices.tiles;
  if (tier == Tier::specialised) return tiles;
  if (!are_settings(plan.axes)) return {tiles[0], any_windows};
  const auto any_rows =
      std::find_if(tiles.begin(), tiles.end(), [](const Tile& tile) { return !tile.row_pack; });
  return any_rows == tiles.begin() ? std::vector{tiles[0]} : std::vector{tiles[0], *any_rows};
}

}  // namespace

std::vector<Candidate> tile_candidates(const PoolPlan& plan, Target target) {
  std::vector<Candidate> found;
  for (const Tile& tile : tiles_for(plan, target)) {
    found.push_back([=, &plan] {
      Recipe recipe = tile_recipe(plan, tile, target);
      recipe.launches[0].item_steps = tile.height * tile.width * tile.lanes * plan.most_reads();
      return recipe;
    });
  }
  return found;
}

}  // namespace pyacl::gpu
