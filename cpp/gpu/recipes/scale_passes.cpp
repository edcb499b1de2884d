#include "gpu/recipes/scale_passes.h"

namespace pyacl::gpu {
namespace {

// A plain float32 sum of more terms could drift past the promised accuracy.
constexpr int64_t kMaxPlainTerms = 128;

// Passes down the height run on whole packs, so they cost about half of those along the width.
bool prefers_height_first(const ScalePlan& plan, const PerAxis<int64_t>& widths) {
  if (plan.input.inner * size_of(plan.input.dtype) >= 32) return false;
  const AxisTaps &height = plan.axes[kHeight], &width = plan.axes[kWidth];
  const double down = widths[kHeight] * double(height.outputs) / 2,
               across = widths[kWidth] * double(width.outputs);
  return down * width.size + across * height.outputs < across * height.size + down * width.outputs;
}

bool keeps_order(const std::vector<ScalePass>& passes, const PerAxis<int>& order) {
  size_t next = 0;
  for (int axis : order) next += next < passes.size() && passes[next].axis == axis;
  return next == passes.size();
}

// Tiles need depth first. Fixed point rounds after each pass, so there the plan's order decides the bits.
PerAxis<int> choose_order(const ScalePlan& plan, const PerAxis<int64_t>& widths) {
  PerAxis<int> order = {kDepth, kWidth, kHeight};
  if (prefers_height_first(plan, widths)) std::swap(order[1], order[2]);
  if (plan.arithmetic != Arithmetic::fixed || keeps_order(plan.passes, order)) return order;
  order = {kDepth, kHeight, kWidth};
  while (!keeps_order(plan.passes, order)) std::next_permutation(order.begin(), order.end());
  return order;
}

// Whether equal taps must be noticed. Elsewhere the last rounding, to a much coarser dtype, keeps them flat.
bool tracks_range(const ScalePlan& plan) {
  const DType dtype = plan.input.dtype;
  if (plan.arithmetic != Arithmetic::real || !plan.is_mean) return false;
  return dtype == DType::f32 || size_of(dtype) == 8 || plan.requant.changes_values() ||
         (is_float(dtype) && plan.has_negative_weights());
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

ScalePasses::ScalePasses(const ScalePlan& scale, const DeviceInfo& device)
    : plan(scale), widths{1, 1, 1}, device_(device) {
  for (const ScalePass& pass : plan.passes) {
    for (const int64_t count : plan.axes[pass.axis].count)
      widths[pass.axis] = std::max(widths[pass.axis], count);
    wide_sums |= pass.needs_64_bits;
    wraps |= plan.axes[pass.axis].wraps;
  }
  order = choose_order(plan, widths);
  const DType dtype = plan.input.dtype;
  const bool is_real = plan.arithmetic == Arithmetic::real;
  uses_double = dtype == DType::f64 || (is_real && !is_float(dtype) && size_of(dtype) >= 4) ||
                requantizes_in_double(dtype, plan.requant, device);
  compensates = is_real && *std::max_element(widths.begin(), widths.end()) > kMaxPlainTerms;
}

const ScalePass* ScalePasses::pass_of(int axis) const {
  for (const ScalePass& pass : plan.passes) {
    if (pass.axis == axis) return &pass;
  }
  return nullptr;
}

bool ScalePasses::has_few_taps() const {
  return double(widths[0]) * double(widths[1]) * double(widths[2]) <= 9;
}

bool ScalePasses::has_bias(int axis) const {
  const ScalePass* pass = pass_of(axis);
  return pass &&
         !(plan.arithmetic == Arithmetic::fixed ? pass->bias.empty() : plan.axes[axis].outside.empty());
}

int64_t ScalePasses::first_tap(int axis, int64_t output) const {
  const AxisTaps& taps = plan.axes[axis];
  return taps.wraps ? taps.first[output] : std::min<int64_t>(taps.first[output], taps.size - widths[axis]);
}

template <class Weight, class Given>
std::vector<Weight> ScalePasses::by_tap(int axis, const std::vector<Given>& weights) const {
  const AxisTaps& taps = plan.axes[axis];
  std::vector<Weight> table(widths[axis] * taps.outputs);
  for (int64_t output = 0; output < taps.outputs; ++output) {
    const int64_t moved = taps.first[output] - first_tap(axis, output);
    for (int64_t k = 0; k < taps.count[output]; ++k) {
      table[(moved + k) * taps.outputs + output] = Weight(weights[output * taps.width + k]);
    }
  }
  return table;
}

void ScalePasses::define_pass(Source& source, Recipe& recipe, int number, int axis) const {
  const AxisTaps& taps = plan.axes[axis];
  const ScalePass* pass = pass_of(axis);
  const bool is_identity = !pass && plan.arithmetic != Arithmetic::nearest;
  const bool is_fixed = pass && plan.arithmetic == Arithmetic::fixed;

  std::vector<int32_t> first(taps.outputs);
  for (size_t output = 0; output < first.size(); ++output) first[output] = int32_t(first_tap(axis, output));
  const auto add_reals = [&](const std::vector<double>& values) {
    if (weighs_in_pairs) return recipe.add_table(as_pairs(values));
    return uses_double ? recipe.add_table(values) : recipe.add_table(converted<float>(values));
  };
  int64_t weights = 0, bias = 0;
  bool has_zeros = false;
  if (is_fixed) {
    weights = recipe.add_table(by_tap<int32_t>(axis, pass->weights));
    bias = wide_sums ? recipe.add_table(pass->bias) : recipe.add_table(converted<int32_t>(pass->bias));
  } else if (pass) {
    const std::vector<double> table = by_tap<double>(axis, taps.weights);
    std::vector<double> outside(taps.outside.size());
    for (size_t output = 0; output < outside.size(); ++output)
      outside[output] = border_share(plan, axis, output);
    weights = add_reals(table);
    bias = add_reals(outside);
    has_zeros = is_float(plan.input.dtype) && std::find(table.begin(), table.end(), 0.0) != table.end();
  } else if (plan.arithmetic == Arithmetic::fixed) {
    weights = recipe.add_table(std::vector<int32_t>(taps.outputs, 1));
  } else if (is_identity) {
    weights = add_reals(std::vector<double>(taps.outputs, 1));
  }

  // Looking for zeros where there are none changes nothing, so only a specialised program asks.
  const std::string suffix = "_" + std::to_string(number);
  const std::pair<const char*, int64_t> sizes[] = {{"SIZE", taps.size},
                                                   {"OUTPUTS", taps.outputs},
                                                   {"FIRST", recipe.add_table(first)},
                                                   {"WEIGHTS", weights},
                                                   {"BIAS", bias},
                                                   {"SHIFT", is_fixed ? pass->shift : 0}};
  const std::pair<const char*, int64_t> settings[] = {
      {"PRODUCT_SHIFT", is_fixed ? pass->product_shift : 0},
      {"CLIPS", is_fixed && pass->clips},
      {"IS_IDENTITY", is_identity},
      {"HAS_BIAS", has_bias(axis)},
      {"HAS_ZEROS", source.is_specialised() ? has_zeros : pass && is_float(plan.input.dtype)}};
  for (const auto& [name, value] : sizes) source.size(name + suffix, value);
  for (const auto& [name, value] : settings) source.setting(name + suffix, value);
}

Source ScalePasses::begin_source(std::vector<const char*> files, Tier tier, DType input, DType output,
                                 int64_t extent) const {
  int64_t table_words = 0;
  for (int axis : order) {
    table_words += plan.axes[axis].outputs * (2 * widths[axis] + 4);
    extent = std::max(extent, plan.axes[axis].size + widths[axis]);
  }
  Source source(std::move(files), tier, std::max(extent, table_words));
  define_types(source, input, output, uses_double, device_);
  define_levels(source, input, plan.requant, uses_double);
  source.define("FIXED_POINT", plan.arithmetic == Arithmetic::fixed);
  source.define("WRAPS", wraps);
  source.define("WIDE_SUMS", wide_sums);
  source.define("COMPENSATES", compensates);
  source.define("TRACKS_RANGE", tracks_range(plan));
  source.setting("MAY_OVERSHOOT", plan.has_negative_weights());
  source.bits("BORDER_BITS",
              (uses_double ? Element::of(plan.border_value) : Element::of(float(plan.border_value))).bits);
  source.setting("FRACTION_BITS", plan.fraction_bits);
  return source;
}

Source ScalePasses::source(Recipe& recipe, const std::vector<const char*>& files, Tier tier,
                           const Tensor& input, DType output, int64_t extent, const char* reader) const {
  std::vector<const char*> all = {"scale_taps", "scale_sample"};
  if (reader) all.insert(all.begin(), reader);
  all.insert(all.end(), files.begin(), files.end());
  Source source = begin_source(std::move(all), tier, input.dtype, output, extent);
  define_shapes(source, plan.input, plan.output);
  const PerAxis<int64_t> strides = {input.size[kHeight] * input.row_length(), input.row_length(),
                                    input.inner};
  for (int number = 0; number < 3; ++number) {
    const int axis = order[number];
    const std::string suffix = "_" + std::to_string(number);
    define_pass(source, recipe, number, axis);
    source.setting("AXIS" + suffix, axis);
    source.size("STRIDE" + suffix, strides[axis], axis == kWidth);
    source.size("WIDTH" + suffix, widths[axis], has_few_taps());
  }
  return source;
}

Source ScalePasses::source_of_pass(Recipe& recipe, int axis, int64_t stride, bool is_stride_setting,
                                   Tier tier, int64_t extent) const {
  Source source =
      begin_source({"scale_taps", "scale_pass"}, tier, plan.input.dtype, plan.input.dtype, extent);
  define_pass(source, recipe, 2, axis);
  source.size("STRIDE_2", stride, is_stride_setting);
  source.size("WIDTH_2", widths[axis]);
  return source;
}

}  // namespace pyacl::gpu
