#include "plan/scale.h"

#include <algorithm>
#include <cmath>

#include "core/convert.h"
#include "plan/scale/passes.h"
#include "plan/scale/signal.h"

namespace pyacl {
namespace {

// Keys's family is of use from about -3 to 1.
constexpr double kMaxCubicA = 16;

// Float64 tells whole pixels apart up to here, with room for sums.
constexpr double kFarthestBox = 0x1p52;

void check_options(const ScaleSpec& spec) {
  const char* method = name_of(spec.method);
  if (spec.rank < 1 || spec.rank > 3) fail<ValueError>("got ", spec.rank, " spatial axes; give 1 to 3");
  if (spec.dtype.value_or(spec.input.dtype) == DType::boolean && spec.method != Method::nearest)
    fail<TypeError>("method=\"", method,
                    "\" cannot blend bool; use method=\"nearest\", or pass a number type as dtype");
  if (spec.nodata && (spec.method == Method::cubic || spec.method == Method::lanczos))
    fail<ValueError>("nodata cannot be used with method=\"", method,
                     "\", whose weights can cancel; use \"linear\" or \"area\"");
  if (spec.nodata && spec.like)
    fail<ValueError>("like=\"", name_of(*spec.like), "\" does not have nodata; leave out one or the other");
  if (spec.sampling && spec.method == Method::area)
    fail<ValueError>("sampling=\"", name_of(*spec.sampling),
                     "\" has no meaning with method=\"area\"; leave it out");
  if (spec.antialias == true && (spec.method == Method::nearest || spec.method == Method::area))
    fail<ValueError>("antialias=True has no meaning with method=\"", method,
                     "\"; it is for \"linear\", \"cubic\" and \"lanczos\"");
  if (spec.cubic_a && spec.method != Method::cubic)
    fail<ValueError>("cubic_a=", *spec.cubic_a, " has no meaning with method=\"", method,
                     "\"; it is for \"cubic\"");
  if (spec.cubic_a && !(std::fabs(*spec.cubic_a) <= kMaxCubicA))
    fail<ValueError>("cubic_a is ", *spec.cubic_a, "; it must be from ", -kMaxCubicA, " to ", kMaxCubicA);
}

ScaleAxis check_axis(const ScaleSpec& spec, int index) {
  const int64_t size = spec.input.size[index];
  ScaleAxis axis{size, size, {0, double(size)}, 0};
  if (index < 3 - spec.rank) return axis;
  const char* name = axis_name(index);
  if (spec.box) {
    axis.box = (*spec.box)[index];
    check_box(axis.box, index);
    axis.box = snapped(axis.box, size);
    if (spec.like && axis.leaves_input())
      fail<ValueError>("box is (", axis.box.start, ", ", axis.box.stop, ") for the ", name, "; under like=\"",
                       name_of(*spec.like), "\" it must have 0 <= start < stop <= ", size);
  }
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
  return checked;
}

// Under pyacl's own rules: the only axis that changes, or the longest if none does.
std::optional<int> signal_axis(const ScaleSpec& spec, const PerAxis<ScaleAxis>& axes) {
  if (spec.like || spec.nodata || Requant::between(spec.quant, spec.out_quant).changes_values())
    return std::nullopt;
  if (std::any_of(axes.begin(), axes.end(), [](const ScaleAxis& axis) { return axis.leaves_input(); }))
    return std::nullopt;
  const auto changes = [](const ScaleAxis& axis) {
    return axis.size != axis.outputs || axis.box.stop - axis.box.start != double(axis.size);
  };
  if (std::count_if(axes.begin(), axes.end(), changes) > 1) return std::nullopt;
  const auto ranks_lower = [&](const ScaleAxis& a, const ScaleAxis& b) {
    return std::pair(changes(a), a.size) < std::pair(changes(b), b.size);
  };
  return int(std::max_element(axes.begin() + 3 - spec.rank, axes.end(), ranks_lower) - axes.begin());
}

DType working_dtype(const ScaleSpec& spec) {
  const DType input = spec.input.dtype, output = spec.dtype.value_or(input);
  if (spec.like || (output == input && !spec.nodata)) return output;
  return fits_float32(input) && fits_float32(output) && size_of(output) > 1 ? DType::f32 : DType::f64;
}

template <class T>
int64_t bytes_of(const std::vector<T>& table) {
  return int64_t(table.capacity() * sizeof(T));
}

double gain_of(const AxisTaps& taps) {
  double most = 0;
  for (size_t i = 0; i < taps.count.size(); ++i) {
    double sum = taps.outside.empty() ? 0 : std::fabs(taps.outside[i]);
    for (int64_t k = 0; k < taps.count[i]; ++k) sum += std::fabs(taps.weights[i * taps.width + k]);
    most = std::max(most, sum);
  }
  // A rule's gain changes smoothly with the phase, so a few phases tell it.
  if (const PhaseRule* rule = taps.ruled.rule.get(); rule && rule->window > 1) {
    std::vector<double> weights;
    for (int64_t phase = 0; phase < rule->period; phase += ceil_div(rule->period, 16)) {
      rule->weigh(double(phase), weights);
      double sum = 0;
      for (double weight : weights) sum += std::fabs(weight);
      most = std::max(most, sum);
    }
  }
  return std::max(most, 1.0);
}

}  // namespace

const ScaleRules& rules_of(std::optional<Like> like) {
  if (!like) return kOwnRules;
  switch (*like) {
    case Like::pillow: return kPillowRules;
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

Tensor scale_output(const ScaleSpec& spec) { return check_spec(spec).output; }

ScalePlan plan_scale(const ScaleSpec& given) {
  const CheckedSpec checked = check_spec(given);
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
  ScaleOptions carried = checked.options;  // leaves the depth of a 2-D scale as it is
  if (carried.method != Method::nearest) carried.method = Method::area;
  const std::optional<int> signal = signal_axis(spec, checked.axes);
  for (int axis : {kDepth, kHeight, kWidth}) {
    if (auto ruled =
            axis == signal ? signal_taps(checked.options, checked.axes[axis], spec.input) : std::nullopt) {
      plan.axes[axis] = std::move(*ruled);
    } else if (axis < 3 - spec.rank) {
      plan.axes[axis] = exact_taps(carried, checked.axes[axis]);
    } else {
      plan.axes[axis] = rules_of(spec.like).taps(spec, checked.options, axis, checked.axes);
    }
    plan.axes[axis].box = checked.axes[axis].box;
  }
  if (spec.method == Method::nearest || std::all_of(plan.axes.begin(), plan.axes.end(), only_picks)) {
    plan.arithmetic = Arithmetic::nearest;
    plan.working_dtype = plan.input.dtype;
    for (AxisTaps& taps : plan.axes) taps.count = {}, taps.weights = {};
    return plan;
  }
  plan.nodata = spec.nodata;
  plan.arithmetic = size_of(spec.input.dtype) == 1 ? Arithmetic::fixed : Arithmetic::real;
  // No library requantizes, so there is no rounding of theirs to follow.
  const ByteFormat format = plan.requant.changes_values() ? ByteFormat::own : checked.options.byte_format;
  order_passes(plan, checked.axes, format);
  if (plan.arithmetic == Arithmetic::fixed) set_formats(plan, format);
  if (plan.arithmetic == Arithmetic::real)
    for (const ScalePass& pass : plan.passes) plan.gain *= gain_of(plan.axes[pass.axis]);
  return plan;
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

bool ScalePlan::is_staged() const {
  return !nodata && (input.dtype != working_dtype || output.dtype != working_dtype ||
                     (arithmetic == Arithmetic::nearest && has_constant_border()));
}

ScalePlan ScalePlan::working() const {
  ScalePlan plan = *this;
  plan.input.dtype = plan.output.dtype = working_dtype;
  plan.nodata.reset();
  for (AxisTaps& taps : plan.axes)
    if (arithmetic == Arithmetic::nearest) taps.outside = {};
  return plan;
}

PerAxis<Margins> ScalePlan::margins() const {
  return {axes[kDepth].margins, axes[kHeight].margins, axes[kWidth].margins};
}

int64_t ScalePlan::table_bytes() const {
  int64_t bytes = 0;
  for (const AxisTaps& taps : axes)
    bytes += bytes_of(taps.first) + bytes_of(taps.count) + bytes_of(taps.weights) + bytes_of(taps.outside) +
             (taps.ruled.rule ? taps.ruled.rule->table_bytes() : 0);
  for (const ScalePass& pass : passes) bytes += bytes_of(pass.weights) + bytes_of(pass.bias);
  return bytes;
}

}  // namespace pyacl
