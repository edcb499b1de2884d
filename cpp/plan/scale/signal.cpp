#include "plan/scale/signal.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plan/adjoint.h"
#include "plan/scale/passes.h"

namespace pyacl {
namespace {

// With more channels than this, kernels that read tables are quicker until those outgrow the data and a
// cache.
constexpr int64_t kFewChannels = 4;
// Bytes in pixels that do not fill a vector are shuffled, by tables that are many times their size.
constexpr int64_t kFewBytes = 63;
constexpr double kLargeTableBytes = 8 << 20, kTapBytes = 12;
// Seams are summed without vectors, so they must be few.
constexpr int64_t kOutputsPerSeamOutput = 4;
constexpr int64_t kTapsAtOnce = 1 << 16;
// A whole table of so many taps still fits the cache of calls, and so is made only once.
constexpr int64_t kMostCachedTaps = 2'000'000;
constexpr int kMostCurveBits = 22;  // float32 cannot round a weight to more

// A kernel holds the weights and the input of several outputs at once.
bool fits_scratch(const Polyphase& rule, const SignalUse& use) {
  constexpr int64_t kWindowBytes = 40 << 10, kStepBytes = 32 << 10;
  const double step = std::min<double>(rule.widest_step(), rule.window);
  return rule.window * sum_bytes(use.sums) <= kWindowBytes &&
         step * double(std::min(use.channels, kFewChannels) * sum_bytes(use.sums)) <= kStepBytes;
}

// An output's first tap and its count take about as much room as a tap.
bool has_large_table(double width, int64_t size, int64_t outputs, int64_t channels, int element_bytes) {
  return is_large_table(double(outputs) * (width == 1 ? 1.0 / 3 : width + 2.0 / 3),
                        double(channels) * double(size + outputs) * element_bytes);
}

bool has_large_table(double width, const ScaleAxis& axis) {
  return has_large_table(width, axis.size, axis.outputs, axis.signal->channels, axis.signal->element_bytes);
}

// The channels may yet turn out to lie in pixels.
bool is_worth_following(const Polyphase& rule, const ScaleAxis& axis) {
  const SignalUse& use = *axis.signal;
  // Locating each output costs several times as much as a pick or a blend of bytes.
  const bool is_light = rule.window == 1 || (rule.window == 2 && use.element_bytes == 1);
  if (rule.locate && is_light && !has_large_table(rule.window, axis)) return false;
  return fits_scratch(rule, use) && rule.elements_per_output() <= Polyphase::kMaxWindow &&
         (use.channels <= (use.element_bytes == 1 ? kFewBytes : kFewChannels) ||
          has_large_table(rule.window, axis));
}

void find_seams(AxisRule& rule, const ScaleAxis& axis) {
  const Polyphase& phases = *rule.phases;
  for (const int side : {0, 1}) {
    const int64_t edge = side * axis.size;
    rule.seams[side] = {phases.first_from(edge - phases.window + 1, axis.outputs),
                        phases.first_from(edge, axis.outputs)};
  }
}

// Finds the seams and fits the curves. False if no kernel should follow the rule's phases.
bool prepare_phases(AxisRule& rule, const ScaleAxis& axis) {
  Polyphase& phases = *rule.phases;
  // Past the first repeat of the input there are more seams.
  if (!axis.signal->has_kernel || !is_worth_following(phases, axis) || phases.start_of(0) <= -axis.size ||
      phases.start_of(axis.outputs - 1) + phases.window >= 2 * axis.size)
    return false;
  find_seams(rule, axis);
  if (rule.border == Border::exclude) {
    rule.seams[0].begin = 0;
    rule.seams[1].end = axis.outputs;
  }
  if (rule.seams[0].end >= rule.seams[1].begin ||
      (rule.seams[0].size() + rule.seams[1].size()) * kOutputsPerSeamOutput > axis.outputs)
    return false;
  if (axis.signal->skips_missing) {
    std::vector<double> weights;
    phases.raw_weights(0, weights);
    phases.fixed_total = std::accumulate(weights.begin(), weights.end(), 0.0);
    phases.is_straight = true;
  }
  std::optional<WeightCurves> curves = fit_curves(phases, axis.signal->sums);
  if (curves) phases.curves = std::move(*curves);
  return curves.has_value();
}

AxisTaps signal_taps(const ScaleAxis& axis, std::shared_ptr<const AxisRule> rule) {
  AxisTaps taps;
  taps.size = axis.size;
  taps.outputs = axis.outputs;
  taps.ruled.rule = std::move(rule);
  return taps;
}

void reach_for(int64_t position, AxisTaps& taps) {
  taps.margins = {std::max(taps.margins.before, -position),
                  std::max(taps.margins.after, position + 1 - taps.size)};
}

// Makes `table` that of some outputs, for an input that starts at `first_input`.
void tabulate_picks(const Locate& locate, Range outputs, int64_t first_input, Border border,
                    AxisTaps& table) {
  constexpr int64_t kAtOnce = 1024;
  check_table(4 * double(outputs.size()), table.size, outputs.size());
  table.outputs = outputs.size();
  table.first.resize(table.outputs);
  table.outside.clear();
  int64_t starts[kAtOnce];
  double fractions[kAtOnce];
  for (int64_t i = 0; i < table.outputs; ++i) {
    if (i % kAtOnce == 0) locate(outputs.begin + i, std::min(kAtOnce, table.outputs - i), starts, fractions);
    int64_t position = starts[i % kAtOnce] - first_input;
    if (position < 0 || position >= table.size) {
      reach_for(position, table);
      if (border == Border::constant) table.outside.resize(table.outputs), table.outside[i] = 1;
      position = source_index(position, table.size, repeats_input(border) ? border : Border::replicate);
    }
    table.first[i] = int32_t(position);
  }
}

// Steps through a rule's picks without dividing.
Locate stepping(const Polyphase& rule) {
  return [&rule](int64_t first, int64_t count, int64_t* starts, double*) {
    const int64_t period = rule.period, whole = rule.step / period, rest = rule.step % period;
    int64_t start = rule.start_of(first), phase = rule.phase_of(first);
    for (int64_t i = 0; i < count; ++i) {
      starts[i] = start;
      const bool turns = (phase += rest) >= period;
      start += whole + turns, phase -= turns ? period : 0;
    }
  };
}

}  // namespace

bool is_large_table(double taps, double data_bytes) {
  return taps * kTapBytes > std::max(data_bytes / 8, kLargeTableBytes);
}

AxisTaps weighted_taps(const ScaleAxis& axis, AxisRule rule) {
  if (rule.phases && !(axis.signal && prepare_phases(rule, axis))) rule.phases.reset();
  if (rule.phases || (axis.signal && has_large_table(rule.reach, axis))) {
    const auto kept = std::make_shared<AxisRule>(rule);
    AxisTaps taps = signal_taps(axis, kept);
    for (const AxisTaps& rows : sample_rows(taps)) {
      taps.width = std::max(taps.width, rows.width);
      taps.margins = {std::max(taps.margins.before, rows.margins.before),
                      std::max(taps.margins.after, rows.margins.after)};
      kept->gain = std::max(kept->gain, gain_of(rows));
    }
    // Only a whole table can show that all outputs just pick. That saves time, and the bits of 64-bit
    // integers.
    const DType dtype = axis.signal->sums;
    if (axis.outputs > kMostCachedPicks && (size_of(dtype) < 8 || is_float(dtype)))
      taps.width = std::max(taps.width, 2);
    if (taps.width > 1) return taps;
  }
  AxisTaps taps;
  taps.size = axis.size;
  std::vector<double> weights;
  tabulate(rule, {0, axis.outputs}, 0, taps, weights);
  return taps;
}

std::optional<AxisTaps> signal_picks(const ScaleAxis& axis, Polyphase phases, Border border,
                                     std::optional<PlainRule> plain) {
  if (!axis.signal || !is_worth_following(phases, axis)) return std::nullopt;
  const int64_t first = phases.start_of(0), last = phases.start_of(axis.outputs - 1);
  const bool leaves = first < 0 || last >= axis.size;
  // Where no kernel follows the rule, the CPU makes its table anew in each call.
  if ((leaves && border == Border::exclude) ||
      ((leaves || !axis.signal->may_pick) && axis.outputs <= kMostCachedPicks))
    return std::nullopt;
  AxisRule rule{nullptr, 1, border};
  rule.phases = std::move(phases), rule.plain = std::move(plain);
  find_seams(rule, axis);
  AxisTaps taps = signal_taps(axis, std::make_shared<AxisRule>(std::move(rule)));
  reach_for(first, taps), reach_for(last, taps);
  return taps;
}

AxisTaps nearest_taps(const ScaleAxis& axis, const Locate& locate, Border border) {
  AxisTaps taps;
  taps.size = axis.size;
  tabulate_picks(locate, {0, axis.outputs}, 0, border, taps);
  return taps;
}

void add_knot(int64_t phase, Polyphase& rule) {
  const auto place = std::lower_bound(rule.knots.begin(), rule.knots.end(), phase);
  if (0 < phase && phase < rule.period && (place == rule.knots.end() || *place != phase))
    rule.knots.insert(place, int32_t(phase));
}

namespace {

void add_knot_at(double position, Polyphase& rule) {
  add_knot(int64_t(std::ceil((position - std::floor(position)) * double(rule.period))), rule);
}

}  // namespace

void weigh_by_filter(Polyphase& rule, const Filter& filter) {
  const int64_t side = std::min(side_of(filter), Polyphase::kMaxWindow);
  rule.window = int32_t(2 * side);
  rule.stretch = 1 / filter.spacing();
  rule.is_straight = filter.method() == Method::linear && rule.stretch == 1;
  rule.is_symmetric = side <= WeightCurves::kMaxSingleSide;
  for (double units = -filter.radius(); units <= filter.radius(); ++units)
    add_knot_at(units * rule.stretch, rule);
  rule.raw_weights = [=, period = double(rule.period)](double phase, std::vector<double>& weights) {
    weights.resize(2 * side);
    for (int64_t k = 0; k < 2 * side; ++k)
      weights[k] = (double(k + 1 - side) - phase / period) * filter.spacing();
    filter.weigh(weights);
  };
}

void weigh_by_area(Polyphase& rule, double step, double sliver) {
  rule.window = int32_t(std::min(std::ceil(step) + 1, 2.0 * Polyphase::kMaxWindow));
  rule.stretch = std::max(step, 1.0);
  rule.is_straight = sliver == 0;
  rule.is_symmetric = false;
  for (const double position : {-step, -sliver, sliver - step}) add_knot_at(position, rule);
  rule.raw_weights = [=, period = double(rule.period), window = rule.window](double phase,
                                                                             std::vector<double>& weights) {
    const double from = phase / period;
    weights.resize(window);
    for (int k = 0; k < window; ++k) {
      const double covered = std::min<double>(from + step, k + 1) - std::max<double>(from, k);
      weights[k] = covered > sliver ? covered : 0;
    }
  };
}

void tabulate(const AxisTaps& taps, Range outputs, AxisTaps& table, std::vector<double>& weights) {
  const SignalAxis& ruled = taps.ruled;
  table.size = ruled.is_adjoint ? taps.outputs : taps.size;
  const Range own{ruled.first_output + outputs.begin, ruled.first_output + outputs.end};
  if (ruled.rule->taps) return tabulate(*ruled.rule, own, ruled.first_input, table, weights);
  const Polyphase& phases = ruled.phases();
  tabulate_picks(phases.locate ? phases.locate : stepping(phases), own, ruled.first_input, ruled.rule->border,
                 table);
}

AxisTaps tabulated(const AxisTaps& taps, Range outputs) {
  AxisTaps table;
  std::vector<double> weights;
  tabulate(taps, outputs, table, weights);
  const double step = (taps.box.stop - taps.box.start) / double(taps.outputs);
  table.box = outputs.size() == taps.outputs ? taps.box
                                             : Interval{taps.box.start + double(outputs.begin) * step,
                                                        taps.box.start + double(outputs.end) * step};
  table.margins = {std::max(table.margins.before, taps.margins.before),
                   std::max(table.margins.after, taps.margins.after)};
  return table;
}

std::vector<AxisTaps> sample_rows(const AxisTaps& taps) {
  const AxisRule& rule = *taps.ruled.rule;
  const auto some = std::clamp<int64_t>(int64_t(4096 / rule.reach), 1, std::min<int64_t>(32, taps.outputs));
  std::vector<Range> ranges{{0, some}, {taps.outputs - some, taps.outputs}, rule.seams[0], rule.seams[1]};
  // By the golden ratio, as even steps could all meet one phase.
  for (int64_t i = 1; i <= some; ++i) {
    const auto output = int64_t(std::fmod(double(i) * 0.6180339887, 1) * double(taps.outputs));
    ranges.push_back({output, output + 1});
  }
  std::vector<AxisTaps> rows;
  for (const Range range : ranges)
    if (range.size() > 0) rows.push_back(tabulated(taps, range));
  return rows;
}

void for_all_rows(const AxisTaps& taps, const std::function<void(const AxisTaps&)>& body) {
  const int64_t some = ceil_div(kTapsAtOnce, taps.width);
  AxisTaps table;
  std::vector<double> weights;
  for (int64_t first = 0; first < taps.outputs; first += some) {
    tabulate(taps, {first, std::min(first + some, taps.outputs)}, table, weights);
    body(table);
  }
}

int ScalePlan::signal_axis() const {
  for (int axis : {kDepth, kHeight, kWidth})
    if (axes[axis].ruled.rule) return axis;
  return kNoSignalAxis;
}

bool ScalePlan::is_polyphase() const {
  if (signal_axis() == kNoSignalAxis) return false;
  const AxisTaps& taps = axes[signal_axis()];
  if (!taps.ruled.rule->phases || taps.ruled.is_adjoint) return false;
  if (arithmetic == Arithmetic::nearest && (requant.changes_values() || taps.leaves_input())) return false;
  if (arithmetic == Arithmetic::fixed && passes.front().shift + fraction_bits > kMostCurveBits) return false;
  const int64_t channels = input.elements() / taps.size;
  return size_of(working_dtype) > 1 || input.inner > 1 || channels <= kFewChannels ||
         ((taps.width + 2) * taps.outputs > kMostCachedTaps &&
          has_large_table(taps.width, taps.size, taps.outputs, channels, 1));
}

int64_t ScalePlan::outputs_per_table() const {
  const AxisTaps& taps = axes[signal_axis()];
  const bool is_large = !taps.ruled.is_adjoint && (taps.width + 2) * taps.outputs > kMostCachedTaps &&
                        has_large_table(taps.width, taps.size, taps.outputs, input.elements() / taps.size,
                                        size_of(input.dtype));
  return is_large ? ceil_div(kTapsAtOnce, taps.width) : taps.outputs;
}

ScalePlan ScalePlan::tabulated() const {
  return signal_axis() == kNoSignalAxis ? *this : tabulated({0, axes[signal_axis()].outputs});
}

ScalePlan ScalePlan::tabulated(Range outputs) const {
  const int axis = signal_axis();
  const AxisTaps& taps = axes[axis];
  ScalePlan plan = *this;
  plan.axes[axis] = taps.ruled.is_adjoint ? transposed_taps(pyacl::tabulated(taps, {0, taps.size}))
                                          : pyacl::tabulated(taps, outputs);
  plan.output.size[axis] = outputs.size();
  if (arithmetic == Arithmetic::fixed) round_signal_weights(*this, plan.axes[axis], plan.passes.front());
  return plan;
}

}  // namespace pyacl
