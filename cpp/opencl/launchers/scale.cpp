// Scale with weights, through cl/scale_direct.cl and cl/scale_tiles.cl.
#include <numeric>
#include <tuple>

#include "opencl/launchers/scale_passes.h"

namespace pyacl::opencl {
namespace {

constexpr int64_t kMaxUnrolledTerms = 1024;

// A tile keeps a pass's weights in registers.
constexpr int64_t kMaxTileWidth = 64, kMaxTileDepth = 8;

const std::vector<Slot> kScaleArguments = {Slot::input, Slot::output, Slot::tables};

// A direct launch if `length` is 0, and else a tile.
struct Shape {
  int64_t rows, lanes;
  int64_t length = 0, down_lanes = 0, held_rows = 0, held_length = 0;

  auto fields() const { return std::tie(rows, lanes, length, down_lanes); }
  bool operator==(const Shape& other) const { return fields() == other.fields(); }
};

int64_t scale_extent(const ScalePlan& plan, const Shape& shape) {
  return std::max(plan.input.elements(), plan.output.elements() + shape.rows * plan.output.row_length());
}

Recipe direct_recipe(const ScalePasses& passes, const Shape& shape, const DeviceInfo& device, Tier tier) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const double terms =
      double(passes.widths[0]) * passes.widths[1] * passes.widths[2] * shape.rows * shape.lanes;
  Recipe recipe{recipe_name(input.dtype, "scale_direct", {shape.rows, shape.lanes}), {}};
  Source source =
      passes.source(recipe, {"scale_direct"}, tier, input, input.dtype, scale_extent(passes.plan, shape));
  source.define("LONG_LOOPS", tier == Tier::general || terms > kMaxUnrolledTerms);
  source.define("LANES", shape.lanes);
  source.define("REPEATS", shape.rows);
  source.size("OUTER_STRIDE", input.elements() / input.outer);
  const int64_t items = ceil_div(output.rows(), shape.rows) * (output.row_length() / shape.lanes);
  recipe.launches = {independent_launch(std::move(source), kScaleArguments, items, group_size_for(device))};
  return recipe;
}

// For each output of the last pass, the first input that it or a later one reads.
std::vector<int32_t> lowest_taps(const ScalePasses& passes) {
  const int axis = passes.order[2];
  std::vector<int32_t> lowest(passes.plan.output.size[axis]);
  int64_t least = kMaxExtent;
  for (size_t output = lowest.size(); output-- > 0;) {
    lowest[output] = int32_t(least = std::min(least, passes.first_tap(axis, output)));
  }
  return lowest;
}

Recipe tiled_recipe(const ScalePasses& passes, const Shape& shape, const DeviceInfo& device) {
  const Tensor &input = passes.plan.input, &output = passes.plan.output;
  const bool height_first = passes.order[1] == kHeight;
  Recipe recipe{recipe_name(input.dtype, height_first ? "scale_height_first" : "scale_width_first",
                            {shape.rows, shape.length, shape.down_lanes, shape.lanes}),
                {}};
  const int64_t tall_rows = input.outer * output.size[kDepth] * input.size[kHeight] + shape.held_rows;
  Source source = passes.source(recipe, {"scale_tiles"}, Tier::specialised, input, input.dtype,
                                std::max(scale_extent(passes.plan, shape), tall_rows));
  source.define("LONG_LOOPS", true);
  source.define("HEIGHT_FIRST", height_first);
  source.define("LANES", shape.lanes);
  source.define("DOWN_LANES", shape.down_lanes);
  source.define("TILE_ROWS", shape.rows);
  source.define("TILE_LENGTH", shape.length);
  source.define("HELD_ROWS", shape.held_rows);
  source.define("HELD_LENGTH", shape.held_length);
  source.define("LOWEST", recipe.add_table(lowest_taps(passes)));
  const int64_t groups = ceil_div(output.rows(), shape.rows) * ceil_div(output.row_length(), shape.length);
  recipe.launches = {cooperative_launch(std::move(source), kScaleArguments, groups, group_size_for(device))};
  return recipe;
}

// The shapes that a plan allows, in the order in which they are asked for.
class ShapeChoices {
 public:
  ShapeChoices(const ScalePasses& passes, const DeviceInfo& device)
      : passes_(passes), input_(passes.plan.input), output_(passes.plan.output), device_(device) {
    allows_tiles_ = device.has_local_memory && !passes.uses_double && passes.order[0] == kDepth &&
                    passes.widths[kDepth] <= kMaxTileDepth;
    for (int axis : passes.order)
      allows_tiles_ &= !passes.plan.axes[axis].wraps && passes.widths[axis] <= kMaxTileWidth;
    if (allows_tiles_) lowest_ = lowest_taps(passes);
  }

  void direct(int64_t rows, int64_t most_lanes) {
    add_once(shapes, {rows, lanes_within(input_.inner, most_lanes)});
  }

  // Holds `rows` rows of at most `packs` packs.
  void height_first(int64_t rows, int64_t packs, int64_t most_lanes) {
    if (!allows_tiles_ || passes_.order[1] != kHeight) return;
    Shape shape{rows, lanes_within(input_.inner, 4), 0, lanes_within(input_.row_length(), most_lanes), rows};
    const int64_t outputs = output_.size[kWidth],
                  room = std::min(packs * shape.down_lanes, held_values() / rows);
    if (room < passes_.widths[kWidth] * input_.inner) return;
    for (int64_t tiles = ceil_div(output_.row_length(), room); tiles <= outputs; tiles += 1 + tiles / 16) {
      const int64_t pixels = ceil_div(outputs, tiles);
      shape.length = pixels * input_.inner;
      shape.held_length = held_length(pixels, shape.down_lanes);
      if (shape.held_length <= room) return add_once(shapes, shape);
    }
  }

  // A tile of at most `length` elements across, and as many rows as give a work-item `share` elements.
  void width_first(int64_t length, int64_t share, int64_t most_lanes) {
    if (!allows_tiles_ || passes_.order[1] != kWidth) return;
    const int64_t row = output_.row_length();
    Shape shape{0, lanes_within(input_.inner, most_lanes), 0, lanes_within(row, most_lanes)};
    shape.held_length = shape.length = round_up(ceil_div(row, ceil_div(row, length)), shape.down_lanes);
    for (shape.rows = power_of_two_below(share * group_size_for(device_) / shape.length); shape.rows > 1;
         shape.rows /= 2) {
      shape.held_rows = held_rows(shape.rows);
      if (shape.held_rows * shape.length <= held_values()) return add_once(shapes, shape);
    }
  }

  std::vector<Shape> shapes;

 private:
  int64_t lanes_within(int64_t count, int64_t most) const {
    return std::min(lanes_dividing(count, input_.dtype), most);
  }
  int64_t held_values() const { return local_budget(device_) / 4; }

  // The most elements of a row that any tile of `pixels` reads, in whole packs.
  int64_t held_length(int64_t pixels, int64_t lanes) const {
    int64_t longest = 0;
    for (int64_t x = 0; x < output_.size[kWidth]; ++x) {
      const int64_t begin = lowest_[x - x % pixels] * input_.inner / lanes * lanes;
      longest =
          std::max(longest, (passes_.first_tap(kWidth, x) + passes_.widths[kWidth]) * input_.inner - begin);
    }
    return round_up(longest, lanes);
  }

  // The most rows of the tall image that any tile of `rows` reads.
  int64_t held_rows(int64_t rows) const {
    const int64_t outputs = output_.size[kHeight];
    int64_t most = 0;
    for (int64_t top = 0; top < outputs; top += std::gcd(rows, outputs)) {
      for (int64_t y = top; y < top + rows; ++y) {
        const int64_t first = y / outputs * input_.size[kHeight] + passes_.first_tap(kHeight, y % outputs);
        most = std::max(most, first + passes_.widths[kHeight] - lowest_[top]);
      }
    }
    return most;
  }

  const ScalePasses& passes_;
  const Tensor &input_, &output_;
  const DeviceInfo& device_;
  bool allows_tiles_;
  std::vector<int32_t> lowest_;
};

std::vector<Shape> specialised_shapes(const ScalePasses& passes, const DeviceInfo& device) {
  ShapeChoices choices(passes, device);
  for (int64_t lanes : {8, 16, 4}) {
    for (int64_t rows : {4, 2, 8}) {
      for (int64_t packs : {128, 64, 256}) choices.height_first(rows, packs, lanes);
    }
  }
  for (int64_t lanes : {4, 8}) {
    for (int64_t length : {256, 128, 512, 1024}) {
      for (int64_t share : {32, 16, 64}) choices.width_first(length, share, lanes);
    }
  }
  for (int64_t rows : {2, 1, 4, 8}) choices.direct(rows, 16);
  choices.direct(4, 4);
  return choices.shapes;
}

}  // namespace

std::vector<Candidate> candidates(const ScalePlan& plan, const DeviceInfo& device, Tier tier) {
  if (plan.arithmetic == Arithmetic::nearest) return nearest_candidates(plan, device, tier);
  const ScalePasses passes(plan, device);
  std::vector<Candidate> found;
  for (const Shape& shape :
       tier == Tier::general ? std::vector<Shape>{{1, 1}} : specialised_shapes(passes, device)) {
    found.push_back([=, &device] {
      return shape.length ? tiled_recipe(passes, shape, device) : direct_recipe(passes, shape, device, tier);
    });
  }
  return found;
}

}  // namespace pyacl::opencl
