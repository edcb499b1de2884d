#include "plan/scale.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/convert.h"
#include "plan/scale/passes.h"
#include "plan/scale/signal.h"
#include "plan/scale/whole_weights.h"

namespace pyacl {
namespace {

// Keys's family is of use from about -3 to 1.
constexpr double kMaxCubicA = 16;

// Float64 tells whole pixels apart up to here, with room for sums.
constexpr double kFarthestBox = 0x1p52;

// Over the errors of float64 and under the least distance of a mean of whole weights from a level.
constexpr double kLevelSlack = 0x1p-17;

// Over the errors of a mean in float32.
constexpr double kShareSlack = 0x1p-17;

bool votes(Method method) { return method == Method::label || method == Method::majority; }

void check_votes(const ScaleSpec& spec) {
  const char* method = name_of(spec.method);
  if (is_float(spec.input.dtype))
    fail<TypeError>("method=\"", method, "\" is for integer or bool labels, not for dtype ",
                    numpy_name(spec.input.dtype));
  if (spec.dtype.value_or(spec.input.dtype) != spec.input.dtype || spec.alpha_channels ||
      Requant::between(spec.quant, spec.out_quant).changes_values())
    fail<ValueError>("method=\"", method, "\" picks a label as it is; leave out dtype, out_quant and alpha");
}

void check_options(const ScaleSpec& spec) {
  const char* method = name_of(spec.method);
  if (spec.rank < 1 || spec.rank > 3) fail<ValueError>("got ", spec.rank, " spatial axes; give 1 to 3");
  if (votes(spec.method)) check_votes(spec);
  if (spec.like && spec.method > Method::area)
    fail<ValueError>("like=\"", name_of(*spec.like), "\" does not have method=\"", method,
                     "\"; leave out one or the other");
  if (spec.dtype.value_or(spec.input.dtype) == DType::boolean && spec.method != Method::nearest &&
      !votes(spec.method))
    fail<TypeError>("method=\"", method,
                    "\" cannot blend bool; use method=\"nearest\", or pass a number type as dtype");
  const auto takes_alpha = [](DType dtype) {
    return is_float(dtype) || dtype == DType::u8 || dtype == DType::u16;
  };
  if (spec.alpha_channels && !takes_alpha(spec.input.dtype))
    fail<TypeError>("alpha=True is for uint8, uint16 and floats, and the input is ",
                    numpy_name(spec.input.dtype));
  if (spec.alpha_channels && (spec.nodata || Requant::between(spec.quant, spec.out_quant).changes_values()))
    fail<ValueError>("alpha=True cannot be used with nodata or out_quant; leave one out");
  const bool covers_areas = spec.method == Method::area || spec.method == Method::majority;
  if (spec.sampling && covers_areas)
    fail<ValueError>("sampling=\"", name_of(*spec.sampling), "\" has no meaning with method=\"", method,
                     "\"; leave it out");
  if (spec.antialias == true &&
      (spec.method == Method::nearest || spec.method == Method::spline || covers_areas))
    fail<ValueError>("antialias=True has no meaning with method=\"", method,
                     "\"; it is for \"linear\", \"cubic\", \"lanczos\" and \"label\"");
  if (spec.cubic_a && spec.method != Method::cubic)
    fail<ValueError>("cubic_a=", *spec.cubic_a, " has no meaning with method=\"", method,
                     "\"; it is for \"cubic\"");
  if (spec.cubic_a && !(std::fabs(*spec.cubic_a) <= kMaxCubicA))
    fail<ValueError>("cubic_a is ", *spec.cubic_a, "; it must be from ", -kMaxCubicA, " to ", kMaxCubicA);
}

Interval checked_box(const ScaleSpec& spec, int axis) {
  const int64_t size = spec.input.size[axis];
  check_box((*spec.box)[axis], axis);
  const Interval box = snapped((*spec.box)[axis], size);
  if (spec.like && (box.start < 0 || box.stop > double(size)))
    fail<ValueError>("box is (", box.start, ", ", box.stop, ") for the ", axis_name(axis), "; under like=\"",
                     name_of(*spec.like), "\" it must have 0 <= start < stop <= ", size);
  return box;
}

ScaleAxis check_axis(const ScaleSpec& spec, int index) {
  const int64_t size = spec.input.size[index];
  ScaleAxis axis{size, size, {0, double(size)}, 0};
  if (index < 3 - spec.rank) return axis;
  const char* name = axis_name(index);
  if (spec.box) axis.box = checked_box(spec, index);
  if (spec.size) {
    axis.outputs = (*spec.size)[index];
    if (axis.outputs < 1 || axis.outputs > kMaxExtent)
      fail<ValueError>("size is ", axis.outputs, " for the ", name, "; it must be from 1 to ", kMaxExtent);
    return axis;
  }
  axis.factor = (*spec.factor)[index];
  if (!(axis.factor > 0) || std::isinf(axis.factor))
    fail<ValueError>("factor is ", axis.factor, " for the ", name, "; it must be positive and finite");
  const double outputs = rules_of(spec.like).scaled_size(double(size), axis.factor);
  if (!(outputs >= 1 && outputs <= double(kMaxExtent)))
    fail<ValueError>("factor ", axis.factor, " turns a ", name, " of ", size, " into ", outputs,
                     "; it must be from 1 to ", kMaxExtent);
  axis.outputs = int64_t(outputs);
  return axis;
}

struct CheckedSpec {
  ScaleOptions options;
  PerAxis<ScaleAxis> axes;
  Tensor output;
  std::optional<MinValid> min_valid{};
};

CheckedSpec check_spec(const ScaleSpec& spec) {
  check_options(spec);
  check_tensor(spec.input, "input");
  CheckedSpec checked{rules_of(spec.like).options(spec), {}, spec.input};
  checked.output.dtype = spec.dtype.value_or(spec.input.dtype);
  for (int axis : {kDepth, kHeight, kWidth}) {
    checked.axes[axis] = check_axis(spec, axis);
    checked.output.size[axis] = checked.axes[axis].outputs;
  }
  check_tensor(checked.output, "result");
  if (spec.min_valid) checked.min_valid.emplace(*spec.min_valid, spec.nodata, kShareSlack);
  return checked;
}

bool has_negative_lobes(Method method) {
  return method == Method::cubic || method == Method::lanczos || method == Method::spline;
}

// Whether nodata cannot be met by weighing the other taps more.
bool masks(const ScaleSpec& spec) { return spec.nodata && (spec.like || has_negative_lobes(spec.method)); }

// A NaN masks by itself, in floats. A picked marker stays one, in its own dtype.
bool needs_nodata(const ScaleSpec& spec, bool picks) {
  if (!spec.nodata || ((picks || masks(spec)) && spec.nodata->is_nan())) return false;
  return !picks || spec.nodata->output_dtype != spec.input.dtype;
}

// The only axis that changes, or the longest if none does. It must be long.
std::optional<int> signal_axis(const ScaleSpec& spec, const PerAxis<ScaleAxis>& axes) {
  constexpr int64_t kShortestSignal = 1 << 14;
  if (spec.distinct || votes(spec.method)) return std::nullopt;
  const auto changes = [](const ScaleAxis& axis) {
    return axis.size != axis.outputs || axis.box.start != 0 || axis.box.stop != double(axis.size);
  };
  if (std::count_if(axes.begin(), axes.end(), changes) > 1) return std::nullopt;
  const auto ranks_lower = [&](const ScaleAxis& a, const ScaleAxis& b) {
    return std::pair(changes(a), a.size) < std::pair(changes(b), b.size);
  };
  const ScaleAxis* const found = std::max_element(axes.begin() + 3 - spec.rank, axes.end(), ranks_lower);
  // A preset's factor may move the samples of an axis whose size it keeps.
  const auto has_factor = [&](const ScaleAxis& axis) {
    return &axis != found && axis.factor != 0 && axis.factor != 1;
  };
  if (std::max(found->size, found->outputs) < kShortestSignal ||
      (spec.like && std::any_of(axes.begin(), axes.end(), has_factor)))
    return std::nullopt;
  return int(found - axes.begin());
}

bool weighs_bytes_like_pillow(const ScaleSpec& spec) {
  return is_pillow(spec.like) && spec.input.dtype == DType::u8 && spec.dtype.value_or(DType::u8) == DType::u8;
}

DType working_dtype(const ScaleSpec& spec) {
  const DType input = spec.input.dtype, output = spec.dtype.value_or(input);
  if (votes(spec.method)) return input;
  if (spec.alpha_channels && !weighs_bytes_like_pillow(spec)) {
    // Flat colours come back if their products with alpha are exact, or if the result is much coarser.
    const bool is_short = input == DType::u16 ? output == input : size_of(input) <= 2;
    // Negative weights can leave little alpha, which magnifies the colours' errors.
    return is_short && fits_float32(output) && size_of(output) > 1 && !has_negative_lobes(spec.method)
               ? DType::f32
               : DType::f64;
  }
  // A masked result that hits the marker needs its real value, to know which way to move.
  const bool needs_reals = needs_nodata(spec, false) && !(masks(spec) && spec.nodata->is_extreme());
  if (spec.like || (output == input && !needs_reals)) return output;
  return fits_float32(input) && fits_float32(output) && size_of(output) > 1 ? DType::f32 : DType::f64;
}

template <class T>
int64_t bytes_of(const std::vector<T>& table) {
  return int64_t(table.capacity() * sizeof(T));
}

// A filter may keep an angle for half of its taps.
int64_t bytes_of(const AxisRule& rule) {
  return int64_t(8 * rule.reach) + (rule.phases ? rule.phases->table_bytes() : 0);
}

// `spec` has the working dtype.
SignalUse signal_use(const ScaleSpec& spec, int axis) {
  const bool requantizes = Requant::between(spec.quant, spec.out_quant).changes_values();
  const DType dtype = spec.input.dtype;
  return {spec.input.elements() / spec.input.size[axis],
          size_of(dtype),
          requantizes && size_of(dtype) == 2 ? DType::i32 : dtype,
          spec.nodata && !masks(spec),
          !(masks(spec) && needs_nodata(spec, false)),
          !requantizes};
}

// Under a preset whose library has no box: the spec for the slice, and where that starts.
std::optional<std::pair<ScaleSpec, PerAxis<int64_t>>> sliced(const ScaleSpec& spec) {
  if (!spec.box || rules_of(spec.like).has_box) return std::nullopt;
  std::pair<ScaleSpec, PerAxis<int64_t>> slice{spec, {}};
  slice.first.box.reset();
  for (int axis = std::max(3 - spec.rank, 0); axis < 3; ++axis) {
    const Range range = whole_box(checked_box(spec, axis), axis, *spec.like);
    slice.first.input.size[axis] = range.size();
    slice.second[axis] = range.begin;
  }
  return slice;
}

// Makes the plan of a slice read it from the whole `input`.
ScalePlan embedded(ScalePlan plan, const Tensor& input, const PerAxis<int64_t>& start) {
  plan.input = input;
  for (int axis : {kDepth, kHeight, kWidth}) {
    AxisTaps& taps = plan.axes[axis];
    if (std::exchange(taps.size, input.size[axis]) == input.size[axis]) continue;
    for (int32_t& first : taps.first) first += int32_t(start[axis]);
    taps.box = {taps.box.start + double(start[axis]), taps.box.stop + double(start[axis])};
    if (taps.grid) taps.grid->first += double(start[axis]);
    const auto is_its = [=](const ScalePass& pass) { return pass.axis == axis; };
    if (plan.arithmetic != Arithmetic::nearest &&
        std::none_of(plan.passes.begin(), plan.passes.end(), is_its))
      add_picking_pass(plan, axis);
  }
  return plan;
}

// Pillow leaves an image alone if its size stays.
bool weighs_alpha(const ScaleSpec& spec, const PerAxis<ScaleAxis>& axes) {
  if (!spec.alpha_channels || spec.method == Method::nearest) return false;
  const auto changes = [](const ScaleAxis& axis) {
    return axis.size != axis.outputs || axis.box.start != 0 || axis.box.stop != double(axis.size);
  };
  return !weighs_bytes_like_pillow(spec) || std::any_of(axes.begin(), axes.end(), changes);
}

}  // namespace

Range whole_box(Interval box, int axis, Like like) {
  if (box.start != std::floor(box.start) || box.stop != std::floor(box.stop))
    fail<ValueError>("box is (", box.start, ", ", box.stop, ") for the ", axis_name(axis), "; like=\"",
                     name_of(like), "\" does not have a box, so it is a slice and must hold whole numbers");
  return {int64_t(box.start), int64_t(box.stop)};
}

const ScaleRules& rules_of(std::optional<Like> like) {
  if (!like) return kOwnRules;
  switch (*like) {
    case Like::pillow:
    case Like::pillow12: return kPillowRules;
    case Like::torch: return kTorchRules;
    case Like::opencv: return kOpenCvRules;
    case Like::acl: break;
  }
  return kAclRules;
}

void check_box(Interval box, int axis) {
  if (box.start < box.stop && std::max(-box.start, box.stop) <= kFarthestBox) return;
  fail<ValueError>("box is (", box.start, ", ", box.stop, ") for the ", axis_name(axis),
                   "; it must have start < stop, and lie within ", kFarthestBox, " of 0");
}

Interval snapped(Interval box, int64_t size) {
  constexpr double kSliver = 1e-6;
  const auto end = double(size);
  return {box.start < 0 && box.start > -kSliver && box.stop > 0 ? 0 : box.start,
          box.stop > end && box.stop - end < kSliver && box.start < end ? end : box.stop};
}

Tensor scale_output(const ScaleSpec& spec) {
  const auto slice = sliced(spec);
  return check_spec(slice ? slice->first : spec).output;
}

ScalePlan plan_scale(const ScaleSpec& given) {
  if (const auto slice = sliced(given))
    return embedded(plan_scale(slice->first).tabulated(), given.input, slice->second);
  CheckedSpec checked = check_spec(given);
  ScaleSpec spec = given;
  spec.input.dtype = working_dtype(given);
  ScalePlan plan;
  plan.input = given.input;
  plan.output = checked.output;
  plan.working_dtype = spec.input.dtype;
  plan.border_element = spec.border_value;
  plan.border_value =
      converted(spec.border_value, plan.input.dtype, plan.working_dtype).as_double(plan.working_dtype);
  plan.requant = Requant::between(spec.quant, spec.out_quant);
  plan.clip = spec.clip;
  // Where one missing tap is too many, no share is left to ask for.
  if (checked.min_valid && !(checked.min_valid->is_share && masks(spec))) plan.min_valid = checked.min_valid;
  ScaleOptions carried = checked.options;  // leaves the depth of a 2-D scale as it is
  if (carried.method != Method::nearest) carried.method = Method::area;
  if (const std::optional<int> axis = signal_axis(spec, checked.axes))
    checked.axes[*axis].signal = signal_use(spec, *axis);
  for (int axis : {kDepth, kHeight, kWidth}) {
    if (axis < 3 - spec.rank) {
      plan.axes[axis] = exact_taps(carried, checked.axes[axis]);
    } else {
      ScaleOptions options = checked.options;
      if (spec.border && !spec.like) options.border = (*spec.border)[axis];
      plan.axes[axis] = rules_of(spec.like).taps(spec, options, axis, checked.axes);
    }
    plan.axes[axis].box = checked.axes[axis].box;
    if (spec.distinct) fold_into((*spec.distinct)[axis], plan.axes[axis]);
  }
  if (weighs_alpha(given, checked.axes)) plan.alpha_channels = spec.alpha_channels;
  const bool divides_reals = plan.alpha_channels && !weighs_bytes_like_pillow(given);
  const bool picks =
      spec.method == Method::nearest || std::all_of(plan.axes.begin(), plan.axes.end(), only_picks);
  if (needs_nodata(given, picks)) {
    plan.nodata = spec.nodata;
    plan.is_masked = picks || masks(spec);
    if (!picks && !is_float(plan.output.dtype)) plan.nodata->slack = kLevelSlack;
  }
  if (picks) {
    plan.arithmetic = Arithmetic::nearest;
    if (!divides_reals) plan.working_dtype = plan.input.dtype;
    for (AxisTaps& taps : plan.axes) {
      taps.count = {};
      taps.weights = {};
    }
    return plan;
  }
  if (votes(spec.method)) {
    plan.arithmetic = Arithmetic::votes;
    count_in_votes(plan);
    return plan;
  }
  plan.keeps_order = !is_float(plan.output.dtype);
  for (const AxisTaps& taps : plan.axes) plan.is_mean &= !taps.loses_weight;
  plan.arithmetic = size_of(spec.input.dtype) == 1 ? Arithmetic::fixed : Arithmetic::real;
  // No library requantizes, so there is no rounding of theirs to follow.
  const ByteFormat format = plan.requant.changes_values() ? ByteFormat::own : checked.options.byte_format;
  order_passes(plan, checked.axes, format);
  if (plan.arithmetic == Arithmetic::fixed) set_formats(plan, format);
  if (divides_reals) {
    if (plan.border_value != 0 && std::isfinite(plan.border_value)) plan.alpha_unit = plan.border_value;
    plan.border_value *= plan.border_value;
    if (plan.input.dtype == DType::u8 && plan.output.dtype == DType::u8 && spec.rank < 3 &&
        plan.signal_axis() == ScalePlan::kNoSignalAxis)
      round_real_weights(plan);
  }
  if (plan.arithmetic == Arithmetic::real)
    for (const ScalePass& pass : plan.passes) plan.gain *= gain_of(plan.axes[pass.axis]);
  return plan;
}

Element ScalePlan::stored(double value) const {
  if (requant.changes_values())
    value = std::fma(value - requant.input_zero, requant.ratio, requant.output_zero);
  if (rounds_by_way_of_float()) value = float(value);
  const Element result = converted(value, output.dtype);
  return nodata ? nodata->avoided(result, value) : result;
}

Element ScalePlan::picked_border() const {
  if (!requant.changes_values()) return converted(border_element, input.dtype, output.dtype);
  return with_type(input.dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    using Real = std::conditional_t<sizeof(T) == 1, float, double>;
    if constexpr (std::is_integral_v<T>)
      return Element::of(requant.store<T>(Real(border_value - requant.input_zero), Rounding::half_even));
    return Element{};
  });
}

bool ScalePlan::has_constant_border() const {
  return std::any_of(axes.begin(), axes.end(), [](const AxisTaps& taps) {
    return taps.ruled.rule ? taps.ruled.rule->border == Border::constant && taps.leaves_input()
                           : !taps.outside.empty();
  });
}

bool ScalePlan::is_staged() const {
  // The kernel that follows a signal's phases converts by itself.
  if (nodata || (arithmetic == Arithmetic::real && !alpha_channels && is_polyphase())) return false;
  // Only a table tells which picks lie outside.
  if (arithmetic == Arithmetic::nearest && signal_axis() != kNoSignalAxis && !is_polyphase()) return false;
  return alpha_channels || input.dtype != working_dtype || output.dtype != working_dtype ||
         (arithmetic == Arithmetic::nearest && has_constant_border());
}

ScalePlan ScalePlan::working() const {
  ScalePlan plan = *this;
  plan.input.dtype = plan.output.dtype = working_dtype;
  plan.border_element = converted(border_value, working_dtype);
  plan.nodata.reset();
  plan.alpha_channels = 0;
  for (AxisTaps& taps : plan.axes)
    if (arithmetic == Arithmetic::nearest) taps.outside = {};
  return plan;
}

ScalePlan ScalePlan::unclipped() const {
  ScalePlan plan = *this;
  plan.clip.reset();
  return plan;
}

ScalePlan ScalePlan::without_min_valid() const {
  ScalePlan plan = *this;
  plan.min_valid.reset();
  return plan;
}

ScalePlan ScalePlan::counting() const {
  const bool counts_taps = !min_valid->is_share;
  const bool needs_table = counts_taps && signal_axis() != kNoSignalAxis && arithmetic != Arithmetic::nearest;
  ScalePlan plan;
  static_cast<Plan&>(plan) = *this;
  plan.axes = needs_table ? tabulated().axes : axes;
  plan.input.dtype = plan.working_dtype = DType::u8, plan.output.dtype = DType::f32;
  plan.border_element.bits = !counts_taps && min_valid->flag(border_element);
  plan.border_value = double(plan.border_element.bits);
  plan.arithmetic = Arithmetic::nearest;
  if (arithmetic == Arithmetic::nearest) return plan;
  plan.arithmetic = Arithmetic::real;
  plan.working_dtype = DType::f32;
  plan.is_mean = !counts_taps;
  for (const int axis : {kHeight, kWidth, kDepth}) {
    AxisTaps& taps = plan.axes[axis];
    if (!is_identity(taps)) plan.passes.emplace_back().axis = axis;
    if (counts_taps) {
      for (double& weight : taps.weights) weight = weight != 0;
      taps.outside = {};
    } else if (arithmetic == Arithmetic::votes) {
      share_votes(taps);
    }
  }
  return plan;
}

ScalePlan ScalePlan::unmasked() const {
  ScalePlan plan = *this;
  plan.output.dtype = rounds_by_way_of_float() ? DType::f32 : working_dtype;
  plan.nodata.reset();
  plan.is_masked = false;
  return plan;
}

ScalePlan ScalePlan::mask() const {
  ScalePlan plan;
  static_cast<Plan&>(plan) = *this;
  plan.input.dtype = plan.output.dtype = plan.working_dtype = DType::u8;
  plan.border_element.bits = has_constant_border() && nodata->marks(border_element);
  plan.border_value = double(plan.border_element.bits);
  plan.axes = axes;
  plan.arithmetic = Arithmetic::nearest;
  if (arithmetic == Arithmetic::nearest) return plan;
  // The mask counts the missing taps.
  plan.arithmetic = Arithmetic::real;
  plan.working_dtype = DType::f32;
  plan.is_mean = false;
  for (const ScalePass& pass : passes) {
    plan.passes.emplace_back().axis = pass.axis;
    for (auto* weights : {&plan.axes[pass.axis].weights, &plan.axes[pass.axis].outside})
      for (double& weight : *weights) weight = weight != 0;
  }
  return plan;
}

PerAxis<Margins> ScalePlan::margins() const {
  return {axes[kDepth].margins, axes[kHeight].margins, axes[kWidth].margins};
}

int64_t ScalePlan::table_bytes() const {
  int64_t bytes = 0;
  for (const AxisTaps& taps : axes)
    bytes += bytes_of(taps.first) + bytes_of(taps.count) + bytes_of(taps.weights) + bytes_of(taps.outside) +
             (taps.ruled.rule ? bytes_of(*taps.ruled.rule) : 0);
  for (const ScalePass& pass : passes) bytes += bytes_of(pass.weights) + bytes_of(pass.bias);
  return bytes;
}

}  // namespace pyacl
