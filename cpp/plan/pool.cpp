#include "plan/pool.h"

#include "core/convert.h"

namespace pyacl {
namespace {

void set_mode(PoolPlan& plan, PoolMode mode) {
  plan.mode = mode;
  plan.least_wins = plan.squares = plan.adds = plan.roots = false;
  switch (mode) {
    case PoolMode::min: plan.least_wins = true; [[fallthrough]];
    case PoolMode::max: plan.statistic = Statistic::extremum; break;
    case PoolMode::l2: plan.squares = true; [[fallthrough]];
    case PoolMode::avg: plan.statistic = Statistic::mean; break;
    case PoolMode::sum: plan.adds = true, plan.statistic = Statistic::mean; break;
    case PoolMode::majority: plan.statistic = Statistic::majority; break;
    case PoolMode::median: plan.statistic = Statistic::median; break;
    case PoolMode::std: plan.roots = true; [[fallthrough]];
    case PoolMode::var: plan.statistic = Statistic::spread; break;
  }
}

void check_mode(const PoolSpec& spec, Statistic statistic) {
  const DType dtype = spec.input.dtype;
  const bool picks = statistic == Statistic::extremum || statistic == Statistic::majority;
  if (!picks && spec.dtype.value_or(dtype) == DType::boolean) {
    fail<TypeError>(
        "mode='", name_of(spec.mode),
        "' cannot give dtype bool: use 'max', 'min' or 'majority', or pass a number type as dtype");
  }
  if (picks && spec.dtype.value_or(dtype) != dtype)
    fail<ValueError>("mode='", name_of(spec.mode), "' picks an element, which keeps its dtype");
  if (statistic == Statistic::majority && is_float(dtype)) {
    fail<TypeError>("mode='majority' is for integer or bool labels, not for dtype ", numpy_name(dtype));
  }
  if (spec.with_indices && (statistic != Statistic::extremum || spec.border != PerAxis<Border>{})) {
    fail<ValueError>("return_indices=True needs mode 'max' or 'min', and border 'exclude'");
  }
}

// An extremum needs no help to pass over the value that every other beats.
bool always_loses(const PoolPlan& plan, const Nodata& nodata) {
  const Element worst = converted(double(plan.least_wins ? INFINITY : -INFINITY), plan.input.dtype);
  return plan.statistic == Statistic::extremum && nodata.input.bits == worst.bits;
}

WindowAxis adaptive_axis(int64_t size, int64_t bins) {
  WindowAxis axis;
  axis.size = size;
  axis.outputs = bins;
  if (size % bins == 0) {
    axis.kernel = axis.stride = size / bins;
  } else {
    axis.kernel = std::min(size, ceil_div(size, bins) + 1);
    axis.bins = {bins, size, 0, 0};
  }
  return axis;
}

WindowAxis sliding_axis(const PoolSpec& spec, int index) {
  WindowAxis axis;
  axis.size = spec.input.size[index];
  axis.kernel = spec.kernel[index];
  axis.stride = spec.stride[index];
  axis.dilation = spec.dilation[index];
  check_extent("kernel", index, axis.kernel, 1);
  check_extent("stride", index, axis.stride, 1);
  check_extent("dilation", index, axis.dilation, 1);
  if (axis.kernel == 1) axis.dilation = 1;

  Margins padding = spec.margins[index];
  if (spec.padding != Padding::valid) {
    const int64_t covered = (ceil_div(axis.size, axis.stride) - 1) * axis.stride + axis.span();
    const int64_t total = std::max<int64_t>(covered - axis.size, 0);
    padding.before = spec.padding == Padding::same ? total / 2 : total - total / 2;
    padding.after = total - padding.before;
  }
  check_extent("padding", index, padding.before, 0);
  check_extent("padding", index, padding.after, 0);
  axis.before = padding.before;
  axis.after = padding.after;

  const int64_t padded = axis.size + axis.before + axis.after;
  const int64_t travel = padded - axis.span() + (spec.ceil_mode ? axis.stride - 1 : 0);
  axis.outputs = travel < 0 ? 0 : travel / axis.stride + 1;
  if (spec.ceil_mode && (axis.outputs - 1) * axis.stride >= axis.before + axis.size) --axis.outputs;
  if (axis.outputs < 1) {
    fail<ValueError>("there is no output: kernel ", axis.kernel, " with dilation ", axis.dilation, " spans ",
                     axis.span(), ", but the ", axis_name(index), " is ", padded, " with its padding");
  }
  return axis;
}

bool has_empty_window(const WindowAxis& axis) {
  if (axis.inside(0).count == 0 || axis.inside(axis.outputs - 1).count == 0) return true;
  if (axis.dilation <= axis.size) return false;
  // Taps this far apart may step over the input. At most `size` phases hit it, and then they repeat.
  for (int64_t output = 1; output < std::min(axis.outputs, axis.size + 1); ++output) {
    if (axis.inside(output).count == 0) return true;
  }
  return false;
}

// Padding costs no memory, so only this keeps a window's sum from overflowing or from taking hours.
void check_padded_window(const PoolPlan& plan) {
  const double taps = plan.kernel_taps();
  double volume = 1;
  for (const WindowAxis& axis : plan.axes) volume *= double(axis.size);
  const double limit = std::max(plan.border() == Border::constant ? 0x1p31 : 0x1p20, 64 * volume);
  if (taps > limit) {
    fail<ValueError>("kernel has ", taps, " taps over an input of ", volume, "; with this border at most ",
                     limit, " are allowed");
  }
}

// An axis whose taps stay inside takes the border of one whose taps do not.
void set_borders(PoolPlan& plan, const PerAxis<Border>& borders) {
  const auto leaves = [&](int axis) {
    return plan.axes[axis].margins().before > 0 || plan.axes[axis].margins().after > 0;
  };
  Border shared = Border::exclude;
  for (const int axis : {kDepth, kHeight, kWidth})
    if (leaves(axis)) shared = borders[axis];
  for (const int axis : {kDepth, kHeight, kWidth})
    plan.axes[axis].border = leaves(axis) ? borders[axis] : shared;
}

void mark_with_bytes(PoolPlan& plan) {
  PerAxis<int64_t> steps;
  int64_t marks = 1;
  for (const int axis : {kWidth, kHeight, kDepth}) {
    steps[axis] = marks;
    if ((marks *= std::min(plan.axes[axis].span(), plan.axes[axis].size)) > 256) return;
  }
  plan.index_steps = steps;
  plan.index_dtype = DType::u8;
}

}  // namespace

PoolPlan plan_pool(const PoolSpec& spec) {
  check_tensor(spec.input, "input");
  PoolPlan plan{};
  set_mode(plan, spec.mode);
  check_mode(spec, plan.statistic);

  plan.input = plan.output = spec.input;
  plan.output.dtype = spec.dtype.value_or(spec.input.dtype);
  if (spec.nodata && !always_loses(plan, *spec.nodata)) plan.nodata = spec.nodata;
  if (spec.min_valid) plan.min_valid.emplace(*spec.min_valid, spec.nodata, 0x1p-22);
  for (int index = 0; index < 3; ++index) {
    if (spec.bins[index] != 0) check_extent("output_size", index, spec.bins[index], 1);
    const WindowAxis& axis = plan.axes[index] = spec.bins[index]
                                                    ? adaptive_axis(spec.input.size[index], spec.bins[index])
                                                    : sliding_axis(spec, index);
    plan.output.size[index] = axis.outputs;
    if (spec.border[index] == Border::exclude && has_empty_window(axis)) {
      fail<ValueError>("padding (", axis.before, ", ", axis.after, ") with kernel ", axis.kernel,
                       " and dilation ", axis.dilation, " leaves a window with no tap inside the ",
                       axis_name(index), " of ", axis.size, "; under border='exclude' each needs one");
    }
  }
  check_tensor(plan.output, "result");

  set_borders(plan, spec.border);
  if (plan.border() != Border::exclude) check_padded_window(plan);
  plan.border_value = spec.border_value;
  plan.requant = Requant::between(spec.quant, spec.out_quant);
  if (plan.converts() && plan.requant.changes_values())
    fail<ValueError>("a sum, dtype and nodata cannot be used with out_quant; leave one out");
  if (plan.min_valid && plan.requant.changes_values())
    fail<ValueError>("min_valid cannot be used with out_quant; leave one out");
  plan.rounding = spec.rounding;
  plan.index_use = spec.with_indices ? IndexUse::written : IndexUse::none;
  plan.index_steps = {spec.input.size[kHeight] * spec.input.size[kWidth], spec.input.size[kWidth], 1};
  if (spec.byte_indices) mark_with_bytes(plan);
  return plan;
}

int64_t PoolPlan::window_taps() const {
  int64_t taps = 1;
  for (const WindowAxis& axis : axes) {
    taps *= axis.border == Border::exclude ? std::min(axis.kernel, axis.size) : axis.kernel;
  }
  return taps;
}

PoolPlan PoolPlan::without_min_valid() const {
  PoolPlan plan = *this;
  plan.min_valid.reset();
  return plan;
}

// A share is of the taps that read the array, so there a constant border is missing from the count itself.
PoolPlan PoolPlan::counting() const {
  constexpr uint8_t kNoFlag = 2;
  PoolPlan plan = without_min_valid();
  set_mode(plan, min_valid->is_share ? PoolMode::avg : PoolMode::sum);
  plan.input.dtype = DType::u8, plan.output.dtype = DType::f32;
  plan.index_use = IndexUse::none;
  plan.requant = {};
  plan.rounding = Rounding::half_even;
  plan.border_value = Element::of(min_valid->is_share ? kNoFlag : min_valid->flag(border_value));
  plan.nodata.reset();
  if (min_valid->is_share && border() == Border::constant)
    plan.nodata.emplace(plan.border_value, DType::u8, Element::of(float{kNoFlag}), DType::f32);
  return plan;
}

bool PoolPlan::has_all_taps() const {
  const auto is_whole = [](const WindowAxis& axis) { return axis.fully_divided().size() == axis.outputs; };
  return !nodata && std::all_of(axes.begin(), axes.end(), is_whole);
}

bool PoolPlan::slides_indices() const {
  if (!with_indices()) return false;
  double sum = 0, product = 1;  // of the windows on each axis that read an element
  for (const WindowAxis& axis : axes) {
    if (axis.is_adaptive()) return false;
    const double readers = double(axis.most_reads()) * double(axis.outputs) / double(axis.size);
    sum += readers, product *= readers;
  }
  // With a stride of 1, passes beat a search of each window from 25 taps, 8 x 8 and 6 x 6 x 6.
  return sum >= 16 && product >= 25;
}

bool PoolPlan::averages_middles() const {
  return statistic == Statistic::median && !writes_middles() &&
         (!has_all_taps() || window_taps() % 2 == 0 || output.dtype != input.dtype ||
          requant.changes_values());
}

PoolPlan PoolPlan::middles() const {
  PoolPlan plan = *this;
  plan.index_use = IndexUse::written;
  plan.output.dtype = plan.index_dtype = input.dtype;
  plan.requant = {};
  if (nodata) plan.nodata.emplace(nodata->input, input.dtype, nodata->input, input.dtype);
  return plan;
}

PoolPlan PoolPlan::mean_of_middles() const {
  PoolPlan plan = *this;
  set_mode(plan, PoolMode::avg);
  plan.input.size = output.size;
  plan.input.size[kHeight] *= 2;
  for (const int axis : {kDepth, kHeight, kWidth})
    plan.axes[axis] = adaptive_axis(plan.input.size[axis], output.size[axis]);
  return plan;
}

// A long sum of floats would drift.
bool PoolPlan::spreads_in_double() const {
  const auto is_long = [](const WindowAxis& axis) { return axis.kernel > 256; };
  return !fits_float32(input.dtype) || !fits_float32(output.dtype) || !is_float(output.dtype) ||
         std::any_of(axes.begin(), axes.end(), is_long);
}

Part<PoolPlan> PoolPlan::part(const Region& region) const {
  Part<PoolPlan> part{*this, {}};
  part.sources = part.plan.cut_to(region);
  for (int axis = 0; axis < 3; ++axis)
    part.plan.index_origin += part.sources[axis][0].begin * index_steps[axis];
  return part;
}

PoolPlan PoolPlan::transposed(const PerAxis<int>& order) const {
  PoolPlan plan = *this;
  plan.transpose(order);
  plan.index_steps = reordered(index_steps, order);
  return plan;
}

}  // namespace pyacl
