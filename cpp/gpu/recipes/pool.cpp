#include "gpu/recipes/pool.h"

#include "gpu/recipes/min_valid.h"

namespace pyacl::gpu {
namespace {

// A tile adds this many terms in a row at most, which keeps float32 within its promise.
constexpr int64_t kMaxTileTerms = 128;

// Bounds the offsets that kernels compute, those of taps outside and of tiles past the end included.
int64_t pool_extent(const PoolPlan& plan, const Storage& storage) {
  constexpr double kMaxTile = 64;
  const Strides strides = storage.of_input(plan.input);
  double input = double(std::max(strides.reach(plan.input), plan.input.elements())), positions = 0;
  for (int index : {kWidth, kHeight, kDepth}) {
    const WindowAxis& axis = plan.axes[index];
    const double tile = axis.outputs == 1 && index == kDepth ? 0 : kMaxTile * axis.stride * axis.dilation;
    const double overhang = std::abs(axis.before) + axis.after + axis.span() + tile;
    input += overhang * double(std::abs(strides.spatial[index]));
    positions += (2.0 * axis.size + overhang) * (plan.with_indices() ? plan.index_steps[index] : 1);
  }
  const double output = plan.output.elements() + kMaxTile * storage.of_output(plan.output).spatial[kHeight];
  return int64_t(std::min(0x1p62, std::max({input, output, positions, double(plan.window_taps())})));
}

// See cl/reduce_extreme.cl. Keys have a float in their high bits.
// Returns the element that changes no total.
uint64_t define_keys(Source& source, DType dtype, bool least_wins) {
  const int bits = 8 * size_of(dtype), spare = is_float(dtype) ? std::max(bits, 32) - bits : 0;
  const uint64_t ones = ~uint64_t{0} >> (64 - bits), sign = ones / 2 + 1;
  const uint64_t magnitude = is_float(dtype) ? ones / 2 : 0;
  const uint64_t infinity = is_float(dtype) ? infinity_bits(dtype) : 0;
  const uint64_t flip = (is_float(dtype) || is_signed_integer(dtype) ? sign : 0) ^ (least_wins ? ones : 0);
  source.setting("KEY_SHIFT", spare);
  source.bits("KEY_MAGNITUDE", magnitude << spare);
  source.bits("KEY_OFFSET", (magnitude - infinity) << spare);
  source.bits("KEY_FLIP", flip << spare);
  return is_float(dtype) ? infinity | (least_wins ? 0 : sign) : flip;
}

int term_bits(const PoolPlan& plan) { return 8 * size_of(plan.input.dtype) * (plan.squares ? 2 : 1); }

double largest_sum(const PoolPlan& plan) { return std::ldexp(double(plan.window_taps()), term_bits(plan)); }

// To another dtype. Where only the last bit of a narrower float is at stake, a device may do without.
bool converts_in_double(const PoolPlan& plan, const DeviceInfo& device) {
  const DType input = plan.input.dtype, output = plan.output.dtype;
  if (output == input || output == DType::f64)
    return output == DType::f64 && plan.statistic == Statistic::mean;
  if (!is_float(output)) return is_float(input) || plan.squares;
  return !is_float(input) && device.has_float64 &&
         (output != DType::f32 || plan.squares || largest_sum(plan) > 0x1p24);
}

// How a plan's totals are held.
struct Reduction {
  bool sums, spreads, sums_reals, emulates_double, uses_double, may_overflow;
  int sum_bits;        // of integers
  int count_bits = 0;  // if not 0, so many of those count the present taps

  Reduction(const PoolPlan& plan, const DeviceInfo& device) {
    const DType dtype = plan.input.dtype;
    sums = plan.statistic == Statistic::mean;
    sums_reals = sums && (is_float(dtype) || (plan.squares && size_of(dtype) >= 4));
    spreads = plan.statistic == Statistic::spread;
    const bool needs_double = (sums_reals && (dtype == DType::f64 || !is_float(dtype))) ||
                              requantizes_in_double(dtype, plan.requant, device) ||
                              converts_in_double(plan, device);
    emulates_double = needs_double && gpu::emulates_double(dtype, plan.output.dtype, device);
    uses_double = needs_double && !emulates_double;
    if (spreads) {
      emulates_double = false;
      uses_double = plan.spreads_in_double() && !gpu::emulates_double(dtype, plan.output.dtype, device);
    }
    may_overflow = is_float(dtype) && dtype != DType::f16;
    sum_bits = largest_sum(plan) < 0x1p31 ? 32 : largest_sum(plan) < 0x1p63 ? 64 : 128;
    if (sums && !sums_reals && plan.nodata && sum_bits < 128) {
      const int room = std::max(sum_bits - 1 - term_bits(plan), 0) / 2;
      if (plan.window_taps() >> room == 0) count_bits = room;
    }
  }

  const char* file() const {
    if (spreads) return "reduce_spread";
    return sums_reals ? (emulates_double ? "reduce_wide" : "reduce_real")
           : sums     ? "reduce_integer"
                      : "reduce_extreme";
  }
};

uint64_t define_integer_sums(Source& source, const PoolPlan& plan, int sum_bits, int32_t zero_point) {
  source.define("SUM_BITS", sum_bits);
  source.setting("SQUARES", plan.squares);
  source.setting("SUM_FITS_FLOAT", largest_sum(plan) <= 0x1p22);
  return uint64_t(zero_point) & ~uint64_t{0} >> (64 - 8 * size_of(plan.input.dtype));
}

bool has_ballots(const PoolPlan& plan) {
  return plan.statistic == Statistic::majority || plan.statistic == Statistic::median;
}

enum class Way { tiles, passes, teams };

// The choice is the same in all tiers, as it decides the order of a sum.
Way way_of(const PoolPlan& plan, Target target) {
  int64_t longest = 1, overlap = 1, long_axes = 0;
  for (const WindowAxis& axis : plan.axes) {
    longest = std::max(longest, axis.kernel);
    overlap = std::max(overlap, overlap_of(axis));
    long_axes += axis.kernel > 1;
  }
  const int64_t taps = plan.window_taps(), size = size_of(plan.input.dtype),
                pixel_bytes = plan.input.inner * size;
  if (overlap > 1) return longest <= (long_axes == 1 ? 8 : 5) && taps < 64 ? Way::tiles : Way::passes;

  const int64_t row = row_taps(plan, target.storage), enough_items = 1024 * target.device.compute_units;
  if (taps < 64 && (pixel_bytes >= 32 || row < 16 || plan.output.size[kWidth] == 1)) return Way::tiles;
  if (pixel_bytes >= 32) {
    const bool fits_tile =
        std::max(plan.axes[kWidth].kernel, taps / plan.axes[kWidth].kernel) <= kMaxTileTerms;
    return fits_tile && plan.output.bytes() / kVectorBytes >= enough_items ? Way::tiles : Way::teams;
  }
  // The pass over the depth leaves its totals in scratch, which must be much smaller than the input.
  const WindowAxis& depth = plan.axes[kDepth];
  if (depth.kernel > 1 &&
      2 * total_sizes(plan, taps, target.device).carried * depth.outputs > size * depth.size)
    return taps < 64 ? Way::tiles : Way::teams;
  const int64_t columns =
      plan.input.elements() / plan.axes[plan.axes[kDepth].kernel > 1 ? kDepth : kHeight].kernel;
  return row == taps || row * pixel_bytes >= 256 || (row * plan.input.inner >= 32 && columns < enough_items)
             ? Way::teams
             : Way::passes;
}

// For a second plan in a recipe: its first candidate, for a dense copy of its input.
std::optional<Stage> stage_of(PoolPlan plan, Target target) {
  const Storage copy = target.storage.of_copy(plan.input);
  const auto kept = std::make_shared<const std::pair<PoolPlan, Storage>>(std::move(plan), copy);
  const std::vector<Candidate> found = candidates(kept->first, {kept->second, target.device, target.tier});
  if (found.empty()) return std::nullopt;
  return [kept, candidate = found[0]](Recipe& recipe, Slot from, Slot to) {
    recipe.append(candidate(), from, to);
  };
}

// Each candidate of `first`, through `finish(its recipe, the stage of second)`.
template <class Finish>
std::vector<Candidate> followed(PoolPlan first, PoolPlan second, Target target, const Finish& finish) {
  const std::optional<Stage> stage = stage_of(std::move(second), target);
  if (!stage) return {};
  const auto kept = std::make_shared<const PoolPlan>(std::move(first));
  std::vector<Candidate> found = candidates(*kept, target);
  for (Candidate& candidate : found)
    candidate = [kept, candidate, stage, finish] { return finish(candidate(), *stage); };
  return found;
}

}  // namespace

bool counts_taps(const PoolPlan& plan) {
  return plan.nodata && (plan.statistic != Statistic::extremum || plan.with_indices());
}

bool are_short(const PerAxis<WindowAxis>& axes) {
  return std::all_of(axes.begin(), axes.end(),
                     [](const WindowAxis& axis) { return !axis.is_adaptive() && axis.kernel <= 16; });
}

bool are_settings(const PerAxis<WindowAxis>& axes) {
  const auto covers_all = [](const WindowAxis& axis) { return axis.outputs == 1 && axis.kernel > 1; };
  return are_short(axes) && std::none_of(axes.begin(), axes.end(), covers_all);
}

void define_border(Source& source, const PerAxis<WindowAxis>& axes) {
  const auto is_near = [](const WindowAxis& axis) {
    return std::max(axis.margins().before, axis.margins().after) < axis.size || !repeats_input(axis.border);
  };
  source.setting("BORDER", int(border_of(axes)));
  source.setting("BORDER_IS_NEAR", std::all_of(axes.begin(), axes.end(), is_near));
}

void define_axis(Source& source, char letter, const WindowAxis& axis, bool is_known, bool has_own_border) {
  source.define(std::string("OWN_BORDER_") + letter, has_own_border ? int(axis.border) : -1);
  const bool is_unused = axis.size == 1 && axis.outputs == 1;
  is_known |= is_unused;
  // A family knows only what holds at any size.
  const bool always_stays =
      is_unused || axis.is_adaptive() || (axis.before == 0 && axis.after == 0 && axis.outputs == 1);
  const std::tuple<const char*, int64_t, bool> sizes[] = {
      {"TAPS", axis.kernel, is_known},
      {"STRIDE", axis.stride, is_known},
      {"DILATION", axis.dilation, true},
      {"BEFORE", axis.before, is_known || axis.before == 0},
      {"AFTER", axis.after, false},
      {"BINS", axis.bins.count, true},
      {"FIRST_BIN", axis.bins.first_output, false},
      {"BINNED_SIZE", axis.bins.size, false},
      {"FIRST_INPUT", axis.bins.first_input, false},
      {"STAYS_INSIDE", stays_inside(axis) && (always_stays || source.is_specialised()), true}};
  for (const auto& [name, value, is_setting] : sizes)
    source.size(std::string(name) + '_' + letter, value, is_setting);
}

void define_windows(Source& source, const PerAxis<WindowAxis>& axes, const PerAxis<int64_t>& index_steps,
                    DType index_dtype, bool are_known) {
  source.define("INDEX_BYTES", size_of(index_dtype));
  define_border(source, axes);
  for (int index : {kDepth, kHeight, kWidth}) {
    define_axis(source, "DHW"[index], axes[index], are_known, has_mixed_border(axes));
    source.size(on_axis("STEP", index), index_steps[index],
                index_steps[index] <= 1 || (are_known && index_dtype == DType::u8));
  }
}

TotalSizes total_sizes(const PoolPlan& plan, int64_t carried_taps, const DeviceInfo& device) {
  const Reduction reduction(plan, device);
  const int64_t size = size_of(plan.input.dtype),
                real = reduction.uses_double || reduction.emulates_double ? 8 : 4;
  TotalSizes sizes{std::max<int64_t>(size, 4), size, true};
  if (reduction.spreads) {
    sizes = {4 * real, 4 * real, false};
  } else if (reduction.sums_reals) {
    const int64_t sums = reduction.may_overflow && !reduction.emulates_double ? 2 + plan.squares : 1;
    sizes = {real * sums, real, !reduction.emulates_double};
  } else if (reduction.sums) {
    const bool fits_short = size == 1 && !plan.squares && reduction.sum_bits == 32 && carried_taps <= 128 &&
                            !reduction.count_bits;
    sizes = {reduction.sum_bits / 8, fits_short ? 2 : reduction.sum_bits / 8, reduction.sum_bits < 128};
  }
  // A position or a count is an Index, which may be 64 bits.
  for (const bool has_index : {plan.with_indices(), counts_taps(plan) && !reduction.count_bits})
    if (has_index) sizes = {round_up(sizes.total, 8) + 8, round_up(sizes.carried, 8) + 8, false};
  return sizes;
}

void define_arrays(Source& source, const PoolPlan& plan, int64_t lanes, const Storage& storage) {
  const Strides strides = storage.of_input(plan.input);
  define_strides(source, "IN", strides);
  define_strides(source, "OUT", storage.of_output(plan.output));
  if (lanes) define_alignment(source, plan.input.dtype, lanes, strides.pixel_alignment(plan.input));
}

Source pool_source(const PoolPlan& plan, const std::vector<const char*>& files, bool knows_windows,
                   int64_t extent, Target target) {
  const DType dtype = plan.input.dtype;
  const Reduction reduction(plan, target.device);
  // A plain average rounds the stored levels, whatever the zero point.
  const Requant requant = plan.squares || plan.requant.changes_values() ? plan.requant : Requant{};

  std::vector<const char*> all = {"wide", "border", "window", reduction.file()};
  if (counts_taps(plan) && !has_ballots(plan)) all.push_back("nodata");
  all.insert(all.end(), files.begin(), files.end());
  Source source(std::move(all), target.tier, std::max(pool_extent(plan, target.storage), extent));
  define_types(source, dtype, plan.output.dtype, reduction.uses_double, target.device);
  define_shapes(source, plan.input, plan.output);
  define_levels(source, dtype, requant, reduction.uses_double);
  define_windows(source, plan.axes, plan.with_indices() ? plan.index_steps : PerAxis<int64_t>{},
                 plan.index_dtype, knows_windows);
  source.define("WITH_INDICES", plan.with_indices());
  source.argument("INDEX_ORIGIN", plan.index_origin);
  source.bits("BORDER_BITS", plan.border_value.bits);
  source.setting("ROUNDING", int(plan.rounding));
  source.setting("OUT_KIND", kind_of(plan.output.dtype));
  source.setting("ADDS", plan.adds);
  source.define("EMULATES_DOUBLE", reduction.emulates_double);
  source.define("COMPUTES", reduction.sums || reduction.spreads);
  source.define("PACKS_COUNT", reduction.count_bits > 0);
  if (reduction.count_bits) source.setting("COUNT_BITS", reduction.count_bits);
  source.define("HAS_NEUTRAL", !reduction.spreads);
  source.define("HAS_NODATA", plan.nodata.has_value());
  uint64_t neutral = 0;
  if (reduction.spreads) {
    source.setting("ROOTS", plan.roots);
    source.setting("BY_WAY_OF_FLOAT", plan.rounds_by_way_of_float());
    source.define("SUMS_ARE_WHOLE", !is_float(dtype) && (reduction.uses_double || size_of(dtype) == 1));
  } else if (reduction.sums_reals) {
    source.define("SQUARES", plan.squares);
    source.define("HAS_SHRUNK_SUM", reduction.may_overflow);
    source.define("HAS_MAGNIFIED_SUM", reduction.may_overflow && plan.squares);
    if (is_float(dtype)) neutral = sign_bit(dtype);  // -0
  } else if (reduction.sums) {
    neutral = define_integer_sums(source, plan, reduction.sum_bits, requant.input_zero);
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

std::vector<Candidate> candidates(const PoolPlan& plan, Target target) {
  if (plan.min_valid) {
    return followed(plan.without_min_valid(), plan.counting(), target,
                    [=, &plan](Recipe recipe, const Stage& count) {
                      add_min_valid(recipe, Slot::input, Slot::output, plan, *plan.min_valid, count, target);
                      return recipe;
                    });
  }
  if (plan.averages_middles()) {
    return followed(plan.middles(), plan.mean_of_middles(), target,
                    [&plan](Recipe middles, const Stage& mean) {
                      Recipe recipe{middles.name};
                      const Slot pairs = recipe.add_scratch(plan.mean_of_middles().input.bytes());
                      recipe.append(std::move(middles), Slot::input, pairs);
                      mean(recipe, pairs, Slot::output);
                      return recipe;
                    });
  }
  switch (plan.statistic) {
    case Statistic::majority: return {[=, &plan] { return majority_recipe(plan, target); }};
    case Statistic::median: return {[=, &plan] { return median_recipe(plan, target); }};
    case Statistic::extremum:
    case Statistic::mean:
    case Statistic::spread: break;
  }
  // A tile reads one element for all that lies outside.
  const bool may_tile = plan.statistic != Statistic::spread && !has_mixed_border(plan.axes);
  const Way way = way_of(plan, target);
  switch (way == Way::tiles && !may_tile ? Way::passes : way) {
    case Way::tiles: return tile_candidates(plan, target);
    case Way::passes: return pass_candidates(plan, target);
    case Way::teams: break;
  }
  return {[=, &plan] { return team_recipe(plan, target); }};
}

}  // namespace pyacl::gpu
