#include "gpu/recipes/scale_signal.h"

#include <numeric>

#include "gpu/recipes/gather.h"

namespace pyacl::gpu {
namespace {

// A table of more taps is too large to be kept between calls, or outweighs the data as it is read.
constexpr int64_t kMostTabulatedTaps = 1 << 18, kMostPeriodTaps = 1 << 18;

// The first of `count` outputs of which `holds`, which stays true from there on.
template <class Holds>
int64_t first_where(int64_t count, const Holds& holds) {
  Range range{0, count};
  while (range.size() > 0) {
    const int64_t middle = range.begin + range.size() / 2;
    holds(middle) ? range.end = middle : range.begin = middle + 1;
  }
  return range.begin;
}

// Rows of `width`, from rows of `old_width`.
template <class T>
void append_rows(std::vector<T>& table, int64_t width, const std::vector<T>& rows, int64_t old_width) {
  for (size_t first = 0; first < rows.size(); first += old_width) {
    table.insert(table.end(), &rows[first], &rows[first] + old_width);
    table.resize(table.size() + width - old_width);
  }
}

}  // namespace

std::optional<SignalRows> SignalRows::of(const ScalePlan& plan, const DeviceInfo& device) {
  const AxisTaps& taps = plan.axes[plan.signal_axis()];
  const SignalAxis& ruled = taps.ruled;
  if (!ruled.rule->exact || ruled.is_adjoint || plan.arithmetic == Arithmetic::nearest || plan.is_masked ||
      plan.min_valid || (plan.working_dtype == DType::f64 && !device.has_float64))
    return std::nullopt;
  const auto& [method, rule] = *ruled.rule->exact;
  const bool is_area = method == Method::area;
  const bool is_whole = rule.start_rest == 0 && rule.length_rest == 0 && !ruled.rule->positions;
  const int64_t multiple = is_area ? 1 : 2, common = std::gcd(multiple * rule.whole_length, rule.denominator);
  SignalRows rows{};
  rows.width =
      is_area
          ? int64_t(std::ceil((double(rule.whole_length) + rule.length_rest) / double(rule.denominator))) + 1
          : 2 * rule.side;
  if (const std::optional<RoundedPositions>& at = ruled.rule->positions;
      at && (at->rounds_position || at->floors_in_float32)) {
    const auto last = double(ruled.first_output + taps.outputs);
    rows.jitter = int64_t(std::ceil(last * at->step * 0x1p-22));
  }
  if (is_whole && rule.denominator / common * rows.width <= kMostPeriodTaps) {
    rows.period = rule.denominator / common;
    rows.period_step = multiple * rule.whole_length / common;
  }
  const int64_t table_taps = taps.outputs * rows.width, data = plan.input.elements() + plan.output.elements();
  if (table_taps <= kMostTabulatedTaps && (!rows.period || 16 * table_taps <= data)) return std::nullopt;
  rows.in_double = !is_whole || plan.arithmetic == Arithmetic::fixed || !fits_float32(plan.working_dtype) ||
                   requantizes_in_double(plan.working_dtype, plan.requant, device);
  const double farthest =
      2 * double(ruled.first_output + taps.outputs + 1) * std::fabs(double(rule.whole_length));
  if (!rows.period &&
      (method == Method::spline || (rows.in_double && !device.has_float64) || farthest > 0x1p62 ||
       (plan.arithmetic == Arithmetic::fixed && plan.passes[0].shift + plan.fraction_bits > 30)))
    return std::nullopt;

  std::vector<double> weights;
  const auto start_of = [&](int64_t output) {
    return ruled.rule->taps(ruled.first_output + output, weights) - ruled.first_input;
  };
  // A device's window may start one tap before a preset's, with a weight of 0.
  const int64_t spare = ruled.rule->positions.has_value();
  rows.head = first_where(taps.outputs, [&](int64_t output) { return start_of(output) >= spare; });
  rows.tail = first_where(taps.outputs,
                          [&](int64_t output) { return start_of(output) + 2 * rows.width > taps.size; });
  if (rows.head + rows.period >= rows.tail) return std::nullopt;
  rows.distinct = {0, taps.outputs};
  if (ruled.rule->border == Border::constant || ruled.rule->border == Border::replicate) {
    const int64_t begin = first_where(taps.outputs,
                                      [&](int64_t output) { return start_of(output) + rows.width > 0; }),
                  end = first_where(taps.outputs,
                                    [&](int64_t output) { return start_of(output) >= taps.size; });
    rows.distinct = {std::max<int64_t>(begin - 1, 0), std::min(end + 1, taps.outputs)};
  }
  return rows;
}

ScalePlan SignalRows::tabulated(const ScalePlan& plan) const {
  const int axis = plan.signal_axis();
  ScalePlan joined = plan;
  AxisTaps& taps = joined.axes[axis];
  ScalePass& pass = joined.passes[0];
  const Range ranges[] = {{distinct.begin, head + period}, {tail, distinct.end}};
  taps.ruled = {}, taps.outputs = 0, taps.width = int32_t(width) + 1;
  pass.weights = {}, pass.bias = {};
  for (const Range range : ranges) {
    if (range.size() == 0) continue;
    const ScalePlan part = plan.tabulated(range);
    const AxisTaps& rows = part.axes[axis];
    append_rows(taps.first, 1, rows.first, 1);
    append_rows(taps.count, 1, rows.count, 1);
    append_rows(taps.weights, taps.width, rows.weights, rows.width);
    append_rows(pass.weights, taps.width, part.passes[0].weights, rows.width);
    append_rows(pass.bias, 1, part.passes[0].bias, 1);
    if (!rows.outside.empty())
      taps.outside.resize(taps.outputs), append_rows(taps.outside, 1, rows.outside, 1);
    taps.outputs += rows.outputs;
    taps.wraps |= rows.wraps;
  }
  if (!taps.outside.empty()) taps.outside.resize(taps.outputs);
  return joined;
}

void SignalRows::define(Source& source, const ScalePlan& plan) const {
  source.size("FIRST_DISTINCT", distinct.begin);
  source.size("LAST_DISTINCT", distinct.end - 1);
  source.size("HEAD", head);
  source.size("TAIL", tail);
  source.size("PERIOD", period, period == 0);
  source.size("PERIOD_STEP", period_step);
  if (period) return;
  const AxisTaps& taps = plan.axes[plan.signal_axis()];
  const auto& [method, rule] = *taps.ruled.rule->exact;
  source.define("METHOD", int(method));
  source.define("LOBES", taps.ruled.rule->lobes);
  source.define("KEPT_TAPS", method == Method::lanczos && width <= 8 ? width : 0);
  source.define("RULE_IN_DOUBLE", in_double);
  source.define("IS_CENTRED", plan.passes[0].is_centred);
  source.size("SIDE", rule.side);
  const std::optional<RoundedPositions>& positions = taps.ruled.rule->positions;
  source.define("HAS_ROUNDED_POSITIONS", positions.has_value());
  if (positions) {
    source.define("ROUNDS_OUTPUT", positions->rounds_output);
    source.define("ROUNDS_POSITION", positions->rounds_position);
    source.define("FUSES_POSITION", positions->is_fused);
    source.define("FLOORS_IN_FLOAT", positions->floors_in_float32);
    source.size_bits("POSITION_START", Element::of(positions->start).bits);
    source.size_bits("POSITION_STEP", Element::of(positions->step).bits);
    source.bits("POSITION_OFFSET", Element::of(positions->offset).bits);
  }
  const std::pair<const char*, int64_t> wholes[] = {
      {"DENOMINATOR", rule.denominator},   {"WHOLE_START", rule.whole_start - taps.ruled.first_input},
      {"WHOLE_LENGTH", rule.whole_length}, {"CENTRED", rule.centred},
      {"PLACE_OFFSET", rule.offset},       {"FIRST_OUTPUT", taps.ruled.first_output}};
  for (const auto& [name, value] : wholes) source.size_bits(name, uint64_t(value));
  const std::pair<const char*, double> reals[] = {
      {"START_REST", rule.start_rest}, {"LENGTH_REST", rule.length_rest},
      {"TIMES", rule.times},           {"UNIT", rule.unit},
      {"CUBIC_A", rule.cubic_a},       {"SLIVER", std::min(rule.sliver, 0x1p-24 / double(taps.width))}};
  for (const auto& [name, value] : reals)
    source.size_bits(name, (in_double ? Element::of(value) : Element::of(float(value))).bits);
}

std::shared_ptr<const AnyPlan> with_needed_tables(std::shared_ptr<const AnyPlan> plan,
                                                  const DeviceInfo& device) {
  return plan->visit([&](const auto& kind) {
    if constexpr (std::is_same_v<decltype(kind), const ScalePlan&>) {
      if (kind.signal_axis() != ScalePlan::kNoSignalAxis && !follows_picks(kind) &&
          !SignalRows::of(kind, device))
        return std::make_shared<const AnyPlan>(kind.tabulated());
    }
    return plan;
  });
}

}  // namespace pyacl::gpu
