#include "gpu/recipes/pool.h"

namespace pyacl::gpu {
namespace {

// A tile adds this many terms in a row at most, which keeps float32 within its promise.
constexpr int64_t kMaxTileTerms = 128;

// Counting a window's values one by one takes up to its size squared.
constexpr int64_t kMaxCountedTaps = 256;

// Bounds the offsets that kernels compute, those of taps outside and of tiles past the end included.
int64_t pool_extent(const PoolPlan& plan) {
  constexpr double kMaxTile = 64;
  double step = plan.input.inner, input = plan.input.elements(), positions = 0;
  for (int index : {kWidth, kHeight, kDepth}) {
    const WindowAxis& axis = plan.axes[index];
    const double tile = index == kDepth ? 0 : kMaxTile * axis.stride;
    const double overhang = std::abs(axis.before) + axis.after + axis.span() + tile;
    input += overhang * step;
    positions += (2.0 * axis.size + overhang) * (plan.with_indices() ? plan.index_steps[index] : 1);
    step *= axis.size;
  }
  const double output = plan.output.elements() + kMaxTile * plan.output.row_length();
  return int64_t(std::min(0x1p62, std::max({input, output, positions, double(plan.window_taps())})));
}

// See cl/reduce_extreme.cl. Keys have the element in their high bits.
// Returns the element that changes no total.
uint64_t define_keys(Source& source, DType dtype, bool least_wins) {
  const int bits = 8 * size_of(dtype), spare = std::max(bits, 32) - bits;
  const uint64_t ones = ~uint64_t{0} >> (64 - bits), sign = ones / 2 + 1;
  const uint64_t magnitude = is_float(dtype) ? ones / 2 : 0;
  const uint64_t infinity = is_float(dtype) ? infinity_bits(dtype) : 0;
  const uint64_t flip = (is_float(dtype) || is_signed_integer(dtype) ? sign : 0) ^ (least_wins ? ones : 0);
  source.bits("KEY_MAGNITUDE", magnitude << spare);
  source.bits("KEY_OFFSET", (magnitude - infinity) << spare);
  source.bits("KEY_FLIP", flip << spare);
  return is_float(dtype) ? infinity | (least_wins ? 0 : sign) : flip;
}

double largest_sum(const PoolPlan& plan) {
  return std::ldexp(double(plan.window_taps()), 8 * size_of(plan.input.dtype) * (plan.squares ? 2 : 1));
}

// To another dtype. Where only the last bit of a narrower float is at stake, a device may do without.
bool converts_in_double(const PoolPlan& plan, const DeviceInfo& device) {
  const DType input = plan.input.dtype, output = plan.output.dtype;
  if (output == input || output == DType::f64)
    return output == DType::f64 && plan.statistic == Statistic::mean;
  if (!is_float(output)) return is_float(input) || plan.squares;
  return !is_float(input) && device.has_float64 &&
         (output != DType::f32 || plan.squares || largest_sum(plan) > 0x1p24);
}

uint64_t define_integer_sums(Source& source, const PoolPlan& plan, int32_t zero_point) {
  const int bits = 8 * size_of(plan.input.dtype);
  const double largest = largest_sum(plan);
  source.define("SUM_BITS", largest < 0x1p31 ? 32 : largest < 0x1p63 ? 64 : 128);
  source.setting("SQUARES", plan.squares);
  source.setting("SUM_FITS_FLOAT", largest <= 0x1p22);
  return uint64_t(zero_point) & ~uint64_t{0} >> (64 - bits);
}

Recipe majority_recipe(const PoolPlan& plan, const DeviceInfo& device, Tier tier) {
  const int64_t reads = most_reads(plan), outputs = plan.output.elements(),
                capacity = power_of_two_above(reads);
  const bool sorts = reads > kMaxCountedTaps;
  // Scratch for all the work-groups is at most 64 MB, or one window.
  const int64_t key_bytes = std::max(4, size_of(plan.input.dtype));
  const int64_t groups = std::clamp((int64_t{64} << 20) / (capacity * key_bytes), int64_t{1},
                                    std::min(outputs, 8 * std::max<int64_t>(device.compute_units, 1)));

  Source source = pool_source(plan, {"pool_majority"}, tier, false, 2 * capacity, device);
  source.define("SORTS", sorts);
  Recipe recipe{pool_name(plan, sorts ? "sorted" : "counted", {}), {}};
  if (!sorts) {
    recipe.launches = {
        independent_launch(std::move(source), {Slot::input, Slot::output}, outputs, group_size_for(device))};
    recipe.launches[0].item_steps = reads * reads / 4;
    return recipe;
  }
  source.size("ITEMS", outputs);
  source.size("CAPACITY", capacity);
  source.size("GROUPS", groups);
  recipe.launches = {cooperative_launch(std::move(source), {Slot::input, Slot::output, Slot::scratch}, groups,
                                        group_size_for(device))};
  recipe.launches[0].item_steps = ceil_div(outputs, groups) * capacity;
  recipe.scratch_bytes = groups * capacity * key_bytes;
  return recipe;
}

// Tiles suit windows that are small or that overlap. The choice is the same in all tiers, as it decides
// the order of a sum.
bool needs_teams(const PoolPlan& plan) {
  const WindowAxis& width = plan.axes[kWidth];
  const int64_t rows = plan.axes[kDepth].kernel * plan.axes[kHeight].kernel;
  if (width.kernel > kMaxTileTerms || rows > kMaxTileTerms) return true;
  const bool overlaps = width.outputs > 1 && !width.is_adaptive() && width.stride < width.kernel;
  return !overlaps && rows * width.kernel >= (width.outputs < 4 ? 64 : 1024);
}

}  // namespace

bool are_short(const PerAxis<WindowAxis>& axes) {
  return std::all_of(axes.begin(), axes.end(),
                     [](const WindowAxis& axis) { return !axis.is_adaptive() && axis.kernel <= 16; });
}

bool are_settings(const PerAxis<WindowAxis>& axes) {
  const auto covers_all = [](const WindowAxis& axis) { return axis.outputs == 1 && axis.kernel > 1; };
  return are_short(axes) && std::none_of(axes.begin(), axes.end(), covers_all);
}

void define_windows(Source& source, const PerAxis<WindowAxis>& axes, const PerAxis<int64_t>& index_steps,
                    DType index_dtype, bool are_known) {
  source.define("KNOWS_WINDOWS", are_known);
  source.define("INDEX_BYTES", size_of(index_dtype));
  source.setting("BORDER", int(axes[kWidth].border));
  for (int index : {kDepth, kHeight, kWidth}) {
    const WindowAxis& axis = axes[index];
    const bool is_known = are_known || (axis.size == 1 && axis.outputs == 1);
    const std::tuple<const char*, int64_t, bool> sizes[] = {
        {"TAPS", axis.kernel, is_known},
        {"STRIDE", axis.stride, is_known},
        {"DILATION", axis.dilation, true},
        {"BEFORE", axis.before, is_known || axis.before == 0},
        {"AFTER", axis.after, false},
        {"STEP", index_steps[index], index_steps[index] <= 1 || (is_known && index_dtype == DType::u8)},
        {"BINS", axis.bins.count, true},
        {"FIRST_BIN", axis.bins.first_output, false},
        {"BINNED_SIZE", axis.bins.size, false},
        {"FIRST_INPUT", axis.bins.first_input, false}};
    for (const auto& [name, value, is_setting] : sizes) source.size(on_axis(name, index), value, is_setting);
  }
}

Source pool_source(const PoolPlan& plan, const std::vector<const char*>& files, Tier tier, bool knows_windows,
                   int64_t items, const DeviceInfo& device) {
  const DType dtype = plan.input.dtype;
  const bool squares = plan.squares, sums = plan.statistic == Statistic::mean;
  const bool sums_reals = sums && (is_float(dtype) || (squares && size_of(dtype) >= 4));
  const bool needs_double = (sums_reals && (dtype == DType::f64 || !is_float(dtype))) ||
                            requantizes_in_double(dtype, plan.requant, device) ||
                            converts_in_double(plan, device);
  const bool emulates = needs_double && emulates_double(dtype, plan.output.dtype, device),
             uses_double = needs_double && !emulates;
  // A plain average rounds the stored levels, whatever the zero point.
  const Requant requant = squares || plan.requant.changes_values() ? plan.requant : Requant{};

  std::vector<const char*> all = {"wide", "border", "window",
                                  sums_reals ? (emulates ? "reduce_wide" : "reduce_real")
                                  : sums     ? "reduce_integer"
                                             : "reduce_extreme"};
  if (plan.nodata && plan.statistic != Statistic::majority) all.push_back("nodata");
  all.insert(all.end(), files.begin(), files.end());
  Source source(std::move(all), tier, std::max(pool_extent(plan), items));
  define_types(source, dtype, plan.output.dtype, uses_double, device);
  define_shapes(source, plan.input, plan.output);
  define_levels(source, dtype, requant, uses_double);
  define_windows(source, plan.axes, plan.with_indices() ? plan.index_steps : PerAxis<int64_t>{},
                 plan.index_dtype, knows_windows);
  source.define("WITH_INDICES", plan.with_indices());
  source.argument("INDEX_ORIGIN", plan.index_origin);
  source.bits("BORDER_BITS", plan.border_value.bits);
  source.setting("ROUNDING", int(plan.rounding));
  source.setting("OUT_KIND", kind_of(plan.output.dtype));
  source.setting("ADDS", plan.adds);
  source.define("EMULATES_DOUBLE", emulates);
  source.define("COMPUTES", sums);
  source.define("HAS_NODATA", plan.nodata.has_value());
  uint64_t neutral = 0;
  if (sums_reals) {
    source.define("SQUARES", squares);
    const bool may_overflow = is_float(dtype) && dtype != DType::f16;
    source.define("HAS_SHRUNK_SUM", may_overflow);
    source.define("HAS_MAGNIFIED_SUM", may_overflow && squares);
  } else if (sums) {
    neutral = define_integer_sums(source, plan, requant.input_zero);
    if (plan.nodata) source.bits("NODATA_LEVEL", uint64_t(plan.nodata->output_level()));
  } else {
    neutral = define_keys(source, dtype, plan.least_wins);
  }
  source.bits("NEUTRAL_BITS", plan.nodata ? plan.nodata->input.bits : neutral);
  if (plan.nodata) define_nodata(source, *plan.nodata);
  return source;
}

std::string pool_name(const PoolPlan& plan, const char* family, const std::vector<int64_t>& shape) {
  const std::string mode = std::string(plan.with_indices() ? "arg" : "") + name_of(plan.mode);
  return recipe_name(plan.input.dtype, "pool_" + mode + "_" + family, shape);
}

std::vector<Candidate> candidates(const PoolPlan& plan, const DeviceInfo& device, Tier tier) {
  switch (plan.statistic) {
    case Statistic::majority: return {[=, &plan, &device] { return majority_recipe(plan, device, tier); }};
    case Statistic::extremum:
    case Statistic::mean: break;
  }
  if (needs_teams(plan)) return {[=, &plan, &device] { return team_recipe(plan, device, tier); }};
  return tile_candidates(plan, device, tier);
}

}  // namespace pyacl::gpu
