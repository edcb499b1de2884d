#include "gpu/recipes/scale_signal.h"

#include <numeric>

namespace pyacl::gpu {
namespace {

// A table of more taps is too large to be kept between calls, or outweighs the data as it is read.
constexpr int64_t kMostTabulatedTaps = 1 << 18, kMostPeriodTaps = 1 << 18;

// Rows of `width`, from rows of `old_width`.
template <class T>
void append_rows(std::vector<T>& table, int64_t width, const std::vector<T>& rows, int64_t old_width) {
  for (size_t first = 0; first < rows.size(); first += old_width) {
    table.insert(table.end(), &rows[first], &rows[first] + old_width);
    table.resize(table.size() + width - old_width);
  }
}

// Whether a device can work out the positions of a PlainRule.
bool can_follow(const AxisTaps& taps, bool in_double, const DeviceInfo& device) {
  const double farthest = 2 * double(taps.ruled.first_output + taps.outputs + 1) *
                          std::fabs(double(taps.ruled.rule->plain->numbers.whole_length));
  return (!in_double || device.has_float64) && farthest <= 0x1p62;
}

bool follows_picks(const ScalePlan& plan, const DeviceInfo& device) {
  const AxisTaps& taps = plan.axes[plan.signal_axis()];
  return plan.arithmetic == Arithmetic::nearest && !taps.ruled.is_adjoint &&
         (plan.working_dtype != DType::f64 || device.has_float64) &&
         (!taps.ruled.phases().locate || (taps.ruled.rule->plain && can_follow(taps, true, device)));
}

// Finds the outputs that need tables of their own. A device's window may be a tap wider than the rule's.
void find_ends(const AxisTaps& taps, SignalRows& rows) {
  const AxisRule& rule = *taps.ruled.rule;
  std::vector<double> weights;
  const auto start_of = [&](int64_t output) {
    return rule.taps(taps.ruled.first_output + output, weights) - taps.ruled.first_input;
  };
  const auto first_from = [&](int64_t position) {
    return first_where(taps.outputs, [&](int64_t output) { return start_of(output) >= position; });
  };
  // It may start one tap before a preset's, with a weight of 0.
  rows.head = first_from(rule.plain->positions.has_value());
  rows.tail = first_from(taps.size - 2 * rows.width + 1);
  rows.distinct = {0, taps.outputs};
  if (rule.border == Border::constant || rule.border == Border::replicate) {
    rows.distinct = {std::max<int64_t>(first_from(1 - rows.width) - 1, 0),
                     std::min(first_from(taps.size) + 1, taps.outputs)};
  } else if (repeats_input(rule.border) && start_of(0) > -taps.size &&
             start_of(taps.outputs - 1) + 2 * rows.width < 2 * taps.size - 1) {
    rows.distinct = {first_from(-2 * rows.width), first_from(taps.size)};
    rows.folds = rows.distinct.size() < taps.outputs;
  }
}

}  // namespace

std::optional<SignalRows> SignalRows::of(const ScalePlan& plan, const DeviceInfo& device) {
  const AxisTaps& taps = plan.axes[plan.signal_axis()];
  const SignalAxis& ruled = taps.ruled;
  if (!ruled.rule->plain || ruled.is_adjoint || plan.arithmetic == Arithmetic::nearest || plan.is_masked ||
      plan.min_valid || (plan.working_dtype == DType::f64 && !device.has_float64))
    return std::nullopt;
  const PlainRule& plain = *ruled.rule->plain;
  const ExactRule& rule = plain.numbers;
  const bool is_area = plain.method == Method::area;
  const bool is_whole = rule.start_rest == 0 && rule.length_rest == 0 && !plain.positions;
  const int64_t multiple = is_area ? 1 : 2, common = std::gcd(multiple * rule.whole_length, rule.denominator);
  SignalRows rows{};
  rows.width =
      is_area
          ? int64_t(std::ceil((double(rule.whole_length) + rule.length_rest) / double(rule.denominator))) + 1
          : 2 * rule.side;
  if (const std::optional<RoundedPositions>& at = plain.positions;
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
  find_ends(taps, rows);
  if (rows.folds && ruled.rule->border != Border::wrap && carries_rounding(plan))
    rows.period = rows.period_step = 0;
  rows.in_double = !is_whole || plan.arithmetic == Arithmetic::fixed || !fits_float32(plan.working_dtype) ||
                   requantizes_in_double(plan.working_dtype, plan.requant, device);
  if ((!rows.period && !can_follow(taps, rows.in_double, device)) || rows.head + rows.period >= rows.tail)
    return std::nullopt;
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
  source.define("FOLDS", folds);
  source.define("SIGNAL_BORDER",
                int(folds ? plan.axes[plan.signal_axis()].ruled.rule->border : Border::exclude));
  if (!period) define_plain_rule(source, plan, in_double);
}

void define_plain_rule(Source& source, const ScalePlan& plan, bool in_double) {
  const AxisTaps& taps = plan.axes[plan.signal_axis()];
  const PlainRule& plain = *taps.ruled.rule->plain;
  const ExactRule& rule = plain.numbers;
  const std::pair<const char*, int64_t> choices[] = {
      {"METHOD", int(plain.method)},
      {"LOBES", plain.lobes},
      {"KEPT_TAPS", plain.method == Method::lanczos && rule.side <= 4 ? 2 * rule.side : 0},
      {"COVER", int(plain.cover)},
      {"LOSES_WEIGHT", !plan.is_mean},
      {"ROUNDS_PICKS", plain.rounds},
      {"RULE_IN_DOUBLE", in_double},
      {"IS_CENTRED", !plan.passes.empty() && plan.passes[0].is_centred},
      {"HAS_STRETCHES", !plain.stretches.empty()},
      {"HAS_ROUNDED_POSITIONS", plain.positions.has_value()}};
  for (const auto& [name, value] : choices) source.define(name, value);
  source.size("SIDE", rule.side);
  if (const std::optional<RoundedPositions>& positions = plain.positions) {
    source.define("ROUNDS_OUTPUT", positions->rounds_output);
    source.define("ROUNDS_POSITION", positions->rounds_position);
    source.define("FUSES_POSITION", positions->is_fused);
    source.define("FLOORS_IN_FLOAT", positions->floors_in_float32);
    source.define("ZOOMS", positions->zoom != 0);
    source.size_bits("POSITION_START", Element::of(positions->start).bits);
    source.size_bits("POSITION_STEP", Element::of(positions->step).bits);
    source.size_bits("ZOOM", Element::of(positions->zoom).bits);
    source.bits("POSITION_OFFSET", Element::of(positions->offset).bits);
    source.bits("POSITION_SHIFT", Element::of(positions->shift).bits);
    source.bits("LEAST_OVERLAP", Element::of(kOpenCvSliver).bits);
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
      if (kind.signal_axis() != ScalePlan::kNoSignalAxis && !follows_picks(kind, device) &&
          !SignalRows::of(kind, device))
        return std::make_shared<const AnyPlan>(kind.tabulated());
    }
    return plan;
  });
}

}  // namespace pyacl::gpu
