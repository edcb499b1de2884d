#include "plan/scale/signal.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/scale/passes.h"

namespace pyacl {
namespace {

constexpr int64_t kShortestSignal = 1 << 14;

// With more channels than this, kernels that read tables are quicker until those outgrow the data and a
// cache.
constexpr int64_t kFewChannels = 4;
// Bytes in pixels that do not fill a vector are shuffled, by tables that are many times their size.
constexpr int64_t kFewBytes = 63;
constexpr double kLargeTableBytes = 8 << 20;

// Rows of the table are applied without vectors, so they must be few.
constexpr int64_t kOutputsPerEdgeOutput = 4;

// A kernel holds the weights and the input of several outputs at once.
bool fits_scratch(const PhaseRule& rule, int64_t channels, DType dtype) {
  constexpr int64_t kWindowBytes = 40 << 10, kStepBytes = 32 << 10;
  const double step = std::min<double>(rule.elements_per_output(), rule.window);
  return rule.window * sum_bytes(dtype) <= kWindowBytes &&
         step * double(std::min(channels, kFewChannels) * sum_bytes(dtype)) <= kStepBytes;
}

double tabulated_bytes(const PhaseRule& rule, int64_t outputs) {
  return double(outputs) * (rule.window == 1 ? 4 : 12 * rule.window + 8);
}

// Building a table takes far longer than reading it, and a large one is not kept from call to call.
bool has_large_table(const PhaseRule& rule, int64_t channels, int64_t size, int64_t outputs, DType dtype) {
  const double data = double(channels) * double(size + outputs) * size_of(dtype);
  return tabulated_bytes(rule, outputs) > std::max(data / 8, kLargeTableBytes);
}

// The channels may yet turn out to lie in pixels.
bool is_worth_a_rule(const PhaseRule& rule, const ScaleAxis& axis, const Tensor& input) {
  const int64_t channels = input.elements() / axis.size;
  return fits_scratch(rule, channels, input.dtype) &&
         (channels <= (size_of(input.dtype) == 1 ? kFewBytes : kFewChannels) ||
          has_large_table(rule, channels, axis.size, axis.outputs, input.dtype));
}

// The outputs whose windows lie inside the input.
Range inner_outputs(const PhaseRule& rule, int64_t first_position, const ScaleAxis& axis) {
  const auto first_at = [&](int64_t start) {
    return std::min(axis.outputs,
                    ceil_div(std::max<int64_t>(0, start * rule.period - first_position), rule.step));
  };
  return {first_at(0), first_at(axis.size - rule.window + 1)};
}

}  // namespace

std::optional<AxisTaps> signal_taps(const ScaleOptions& options, const ScaleAxis& axis, const Tensor& input,
                                    bool skips_missing) {
  if (std::max(axis.size, axis.outputs) < kShortestSignal) return std::nullopt;
  PhaseRule rule;
  const std::optional<int64_t> first_position = exact_rule(options, axis, rule);
  if (!first_position || !is_worth_a_rule(rule, axis, input)) return std::nullopt;
  const Range inner = inner_outputs(rule, *first_position, axis);
  if ((axis.outputs - inner.size()) * kOutputsPerEdgeOutput > axis.outputs) return std::nullopt;

  AxisTaps taps;
  if (rule.window > 1) {
    if (skips_missing) {
      std::vector<double> weights;
      rule.raw_weights(0, weights);
      rule.fixed_total = std::accumulate(weights.begin(), weights.end(), 0.0);
      rule.is_straight = true;
    }
    std::optional<WeightCurves> curves = fit_curves(rule, input.dtype);
    if (!curves) return std::nullopt;
    rule.curves = std::move(*curves);
    taps = exact_taps(options, axis, inner);
    set_width(taps, rule.window);
  } else if (inner.size() < axis.outputs) {
    return std::nullopt;
  }
  taps.grid = exact_grid(options, axis);
  taps.size = axis.size;
  taps.outputs = axis.outputs;
  taps.ruled.outputs = inner;
  taps.ruled.first_position = *first_position + inner.begin * rule.step;
  taps.ruled.rule = std::make_shared<const PhaseRule>(std::move(rule));
  return taps;
}

AxisTaps tabulated(const AxisTaps& taps) {
  if (!taps.ruled.rule) return taps;
  const PhaseRule& rule = *taps.ruled.rule;
  const Range inner = taps.ruled.outputs;
  check_table(tabulated_bytes(rule, taps.outputs), taps.size, taps.outputs);
  AxisTaps table = taps;
  table.ruled = {};
  const auto make_room = [&](auto& rows, int64_t width) {
    rows.insert(rows.begin() + inner.begin * width, inner.size() * width, 0);
  };
  make_room(table.first, 1);
  for (int64_t i = inner.begin; i < inner.end; ++i) table.first[i] = int32_t(taps.ruled.start_of(i));
  if (rule.window == 1) return table;

  make_room(table.count, 1);
  make_room(table.weights, table.width);
  if (!table.outside.empty()) make_room(table.outside, 1);
  std::vector<double> weights;
  for (int64_t i = inner.begin; i < inner.end; ++i) {
    const Range used = rule.weigh(double(taps.ruled.position_of(i) % rule.period), weights);
    table.first[i] += int32_t(used.begin);
    table.count[i] = int32_t(used.size());
    std::copy_n(&weights[used.begin], used.size(), &table.weights[i * table.width]);
  }
  set_width(table, *std::max_element(table.count.begin(), table.count.end()));
  return table;
}

int ScalePlan::ruled_axis() const {
  for (int axis : {kDepth, kHeight, kWidth})
    if (axes[axis].ruled.rule) return axis;
  return kNoRuledAxis;
}

bool ScalePlan::is_quicker_by_rule() const {
  if (ruled_axis() == kNoRuledAxis) return false;
  const AxisTaps& taps = axes[ruled_axis()];
  const int64_t channels = input.elements() / taps.size;
  return size_of(working_dtype) > 1 || input.inner > 1 || channels <= kFewChannels ||
         has_large_table(*taps.ruled.rule, channels, taps.size, taps.outputs, working_dtype);
}

ScalePlan ScalePlan::tabulated() const {
  ScalePlan plan = *this;
  if (const int axis = ruled_axis(); axis != kNoRuledAxis) {
    plan.axes[axis] = pyacl::tabulated(axes[axis]);
    if (arithmetic == Arithmetic::fixed) round_only_pass(plan);
  }
  return plan;
}

}  // namespace pyacl
