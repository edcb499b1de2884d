#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {
namespace {

// Passes down the height run on whole packs, so they cost about half of those along the width.
bool prefers_height_first(const ScalePlan& plan, const PerAxis<int64_t>& widths) {
  const AxisTaps &height = plan.axes[kHeight], &width = plan.axes[kWidth];
  const double down = widths[kHeight] * double(height.outputs) / 2,
               across = widths[kWidth] * double(width.outputs);
  return down * width.size + across * height.outputs < across * height.size + down * width.outputs;
}

// Fixed point rounds after each pass, so there the plan's order decides the bits. Elsewhere a depth of few
// taps is best applied as the input is read, and any other where the array is smallest.
std::vector<int> order_of_passes(const ScalePlan& plan, const PerAxis<int64_t>& widths) {
  std::vector<int> order;
  for (const ScalePass& pass : plan.passes) order.push_back(pass.axis);
  if (plan.arithmetic == Arithmetic::fixed) return order;
  const bool is_depth_first = widths[kDepth] <= 2 || plan.axes[kDepth].outputs >= plan.axes[kDepth].size;
  const bool is_height_first = prefers_height_first(plan, widths);
  const PerAxis<int> ranks = {is_depth_first ? 0 : 3, is_height_first ? 1 : 2, is_height_first ? 2 : 1};
  std::sort(order.begin(), order.end(), [&](int a, int b) { return ranks[a] < ranks[b]; });
  return order;
}

template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
  return {values.begin(), values.end()};
}

std::vector<float> as_pairs(const std::vector<double>& values) {
  std::vector<float> pairs;
  for (const double value : values) pairs.insert(pairs.end(), {float(value), float(value - float(value))});
  return pairs;
}

}  // namespace

Sums::Sums(Arithmetic kind, DType input, DType working, DType output)
    : arithmetic(kind),
      result(output),
      uses_double(kind == Arithmetic::real && !fits_float32(working)),
      // Elsewhere the last rounding, to a much coarser dtype, keeps equal taps flat.
      keeps_flat(kind == Arithmetic::real && (input != output || size_of(output) >= (uses_double ? 8 : 4))),
      fits_shorts(kind == Arithmetic::fixed),
      pairs_taps(fits_shorts) {}

void Sums::allow_negative_weights(DType input) {
  cancels_infinities = is_float(input);
  keeps_flat |= input == DType::bf16;
}

void Sums::define(Source& source) const {
  const std::pair<const char*, int64_t> choices[] = {{"FIXED_POINT", arithmetic == Arithmetic::fixed},
                                                     {"WIDE_SUMS", is_wide},
                                                     {"COMPENSATES", compensates},
                                                     {"MOST_PLAIN_TAPS", kMostPlainTaps},
                                                     {"KEEPS_FLAT", keeps_flat},
                                                     {"TAKES_DIFFERENCES", takes_differences()},
                                                     {"SKIPS_MISSING", skips_missing},
                                                     {"MARKS_MISSING", marks_missing},
                                                     {"MAY_CANCEL_INFINITIES", cancels_infinities},
                                                     {"SCALED_BYTES", size_of(result)}};
  for (const auto& [name, value] : choices) source.define(name, value);
  source.setting("SCALED_KIND", kind_of(result));
}

ScalePasses::ScalePasses(const ScalePlan& scale, const DeviceInfo& device)
    : plan(scale),
      sums(plan.arithmetic, plan.input.dtype, plan.working_dtype, plan.output.dtype),
      device_(device) {
  if (plan.signal_axis() != ScalePlan::kNoSignalAxis) {
    signal = SignalRows::of(plan, device).value();
    seams_ = std::make_shared<ScalePlan>(signal->tabulated(plan));
    if (follows_rule()) widths[plan.signal_axis()] = signal->width;
  }
  const bool is_real = plan.arithmetic == Arithmetic::real;
  for (const ScalePass& pass : plan.passes) {
    for (const int64_t count : tabulated().axes[pass.axis].count)
      widths[pass.axis] = std::max(widths[pass.axis], count);
    sums.is_wide |= pass.needs_64_bits && pass.sum_bound > INT32_MAX;
    sums.fits_shorts &=
        pass.clips || &pass == &plan.passes.back() || pass.sum_bound >> pass.shift < INT16_MAX;
  }
  if (sums.pairs_taps && !plan.passes.empty()) {
    const ScalePass& first = tabulated().passes[0];
    const auto is_short = [](int64_t weight) { return weight == int16_t(weight); };
    sums.pairs_taps = !sums.is_wide && !follows_rule() && first.product_shift == 0 &&
                      std::all_of(first.weights.begin(), first.weights.end(), is_short);
  }
  const std::vector<int> running = order_of_passes(plan, widths);
  std::copy(running.begin(), running.end(), order.end() - running.size());
  size_t next = 0;
  for (const int axis : {kDepth, kHeight, kWidth})
    if (!has_pass(axis)) order[next++] = axis;

  sums.uses_double |= requantizes_in_double(plan.working_dtype, plan.requant, device);
  sums.keeps_flat = is_real && plan.is_mean && (sums.keeps_flat || plan.requant.changes_values());
  if (is_real && plan.is_mean && plan.has_negative_weights()) sums.allow_negative_weights(plan.input.dtype);
  sums.compensates = is_real && *std::max_element(widths.begin(), widths.end()) > Sums::kMostPlainTaps;
  sums.skips_missing = plan.nodata.has_value();
}

const ScalePass* ScalePasses::pass_of(int axis) const {
  for (const ScalePass& pass : tabulated().passes)
    if (pass.axis == axis) return &pass;
  return nullptr;
}

int64_t ScalePasses::first_tap(int axis, int64_t output) const {
  const AxisTaps& taps = tabulated().axes[axis];
  return taps.wraps ? taps.first[output] : std::min<int64_t>(taps.first[output], taps.size - widths[axis]);
}

int64_t ScalePasses::place_of(int axis, int64_t output, int64_t tap) const {
  return in_teams ? output * widths[axis] + tap : tap * tabulated().axes[axis].outputs + output;
}

template <class Weight, class Given>
std::vector<Weight> ScalePasses::laid_out(int axis, const std::vector<Given>& weights) const {
  const AxisTaps& taps = tabulated().axes[axis];
  std::vector<Weight> table(widths[axis] * taps.outputs);
  for (int64_t output = 0; output < taps.outputs; ++output) {
    const int64_t moved = taps.first[output] - first_tap(axis, output);
    for (int64_t k = 0; k < taps.count[output]; ++k) {
      table[place_of(axis, output, moved + k)] = Weight(weights[output * taps.width + k]);
    }
  }
  return table;
}

PassFields ScalePasses::add_pass(Recipe& recipe, int axis, int64_t shift) const {
  const AxisTaps& taps = tabulated().axes[axis];
  const ScalePass* pass = pass_of(axis);
  PassFields fields{taps.size, taps.outputs, widths[axis]};
  fields.is_identity = false, fields.wraps = taps.wraps, fields.is_signal = is_signal(axis);
  std::vector<int32_t> first(taps.outputs), centres(sums.takes_differences() ? taps.outputs : 0);
  for (int64_t output = 0; output < taps.outputs; ++output)
    first[output] = int32_t(first_tap(axis, output) + shift);
  fields.first = recipe.add_table(first);

  if (plan.arithmetic == Arithmetic::fixed) {
    fields.weights = recipe.add_table(pass ? laid_out<int32_t>(axis, pass->weights)
                                           : std::vector<int32_t>(taps.outputs, 1));
    if (!pass) return fields;
    fields.bias =
        sums.is_wide ? recipe.add_table(pass->bias) : recipe.add_table(converted<int32_t>(pass->bias));
    fields.has_bias = !pass->bias.empty();
    fields.product_shift = pass->product_shift, fields.shift = pass->shift, fields.clips = pass->clips;
    const bool is_last = pass == &tabulated().passes.back();
    if (pass->needs_64_bits && !sums.is_wide && (is_last || !pass->is_centred))
      fields.middle = 128 << (is_last ? plan.fraction_bits : 0);
    return fields;
  }

  const auto add_reals = [&](const std::vector<double>& values) {
    if (weighs_in_pairs) return recipe.add_table(as_pairs(values));
    return sums.uses_double ? recipe.add_table(values) : recipe.add_table(converted<float>(values));
  };
  const std::vector<double> table =
      pass ? laid_out<double>(axis, taps.weights) : std::vector<double>(taps.outputs, 1);
  for (size_t output = 0; output < centres.size(); ++output) {
    double heaviest = 0;
    centres[output] = taps.outside.empty() ? 0 : -1;
    for (int32_t tap = 0; tap < widths[axis]; ++tap)
      if (const double weight = table[place_of(axis, output, tap)]; weight > heaviest)
        heaviest = weight, centres[output] = tap;
    if (taps.outside_of(output) > heaviest) centres[output] = -1;
  }
  fields.centres = recipe.add_table(centres);
  fields.weights = add_reals(table);
  fields.bias = add_reals(taps.outside);
  fields.has_bias = !taps.outside.empty();
  fields.has_zeros = follows_rule() || std::find(table.begin(), table.end(), 0.0) != table.end();
  return fields;
}

void ScalePasses::define_pass(Source& source, Recipe& recipe, int number, int axis, bool knows_width) const {
  define_pass(source, number, has_pass(axis) ? add_pass(recipe, axis) : PassFields{}, knows_width);
}

void ScalePasses::define_pass(Source& source, int number, const PassFields& pass, bool knows_width) const {
  // Looking for zeros where there are none changes nothing, so only a specialised program asks.
  const bool may_spread =
      plan.arithmetic == Arithmetic::real && is_float(plan.input.dtype) && !pass.is_identity;
  const std::tuple<const char*, int64_t, bool> fields[] = {
      {"SIZE", pass.size, false},
      {"ROWS", pass.rows, false},
      {"WIDTH", pass.width, knows_width || pass.is_identity},
      {"FIRST", pass.first, false},
      {"CENTRES", pass.centres, false},
      {"WEIGHTS", pass.weights, false},
      {"BIAS", pass.bias, false},
      {"PRODUCT_SHIFT", pass.product_shift, true},
      {"SHIFT", pass.shift, false},
      {"MIDDLE", pass.middle, false},
      {"IS_IDENTITY", pass.is_identity, true},
      {"WRAPS", pass.wraps, true},
      {"HAS_BIAS", pass.has_bias, true},
      {"HAS_ZEROS", may_spread && (pass.has_zeros || !source.is_specialised()), true},
      {"CLIPS", pass.clips, true},
      {"IS_SIGNAL", pass.is_signal, true}};
  for (const auto& [name, value, is_setting] : fields)
    source.size(name + ("_" + std::to_string(number)), value, is_setting);
}

Source ScalePasses::source(const std::vector<const char*>& files, Tier tier, int64_t extent) const {
  int64_t table_words = 0;
  for (int axis : order) {
    table_words += tabulated().axes[axis].outputs * (2 * widths[axis] + 5);
    extent = std::max(extent, 2 * (plan.axes[axis].size + widths[axis]));
  }
  std::vector<const char*> all = {"scale_taps"};
  if (follows_rule()) all.insert(all.begin(), {"scale_rule", "scale_signal"});
  if (signal) all.insert(all.begin(), "border");
  all.insert(all.end(), files.begin(), files.end());
  Source source(std::move(all), tier, std::max(extent, table_words));
  define_types(source, plan.input.dtype, plan.output.dtype, sums.uses_double, device_);
  define_levels(source, plan.input.dtype, plan.requant, sums.uses_double);
  sums.define(source);
  source.define("HAS_SIGNAL", signal.has_value());
  source.define("FOLLOWS_RULE", follows_rule());
  source.define("IN_TEAMS", in_teams);
  source.setting("BY_WAY_OF_FLOAT", plan.rounds_by_way_of_float());
  source.bits("BORDER_ELEMENT", plan.border_element.bits);
  source.setting("FRACTION_BITS", plan.fraction_bits);
  if (plan.nodata) define_nodata(source, *plan.nodata);
  if (signal) signal->define(source, plan);
  source.setting("OUT_KIND", kind_of(plan.output.dtype));
  return source;
}

}  // namespace pyacl::gpu
