// From a rule to the taps of an axis: a table, or for a signal, the rule itself.
#pragma once

#include "plan/scale/rules.h"

namespace pyacl {

// `rule.phases` is without curves, and need only be given for a signal.
AxisTaps weighted_taps(const ScaleAxis& axis, AxisRule rule);

// A table of so many picks still fits the cache of calls, and so is made only once.
constexpr int64_t kMostCachedPicks = 8'000'000;

// For outputs that are single elements. `phases` has a window of 1. Nothing unless that is worth keeping.
std::optional<AxisTaps> signal_picks(const ScaleAxis& axis, Polyphase phases, Border border = Border::exclude,
                                     std::optional<PlainRule> plain = {});

// The table of those. `locate` is called for the outputs in order.
AxisTaps nearest_taps(const ScaleAxis& axis, const Locate& locate, Border border = Border::exclude);

// Give a located rule its weights. Its positions are those of samples, or of the starts of areas.
void weigh_by_filter(Polyphase& rule, const Filter& filter);
void weigh_by_area(Polyphase& rule, double step, double sliver = 0);

// The taps of `filter` lie within so many elements on either side of a position.
inline int64_t side_of(const Filter& filter) {
  return int64_t(std::ceil(filter.radius() / filter.spacing()));
}

void add_knot(int64_t phase, Polyphase& rule);

// The rows of some outputs of a ruled axis. The second form reuses its arguments' memory.
AxisTaps tabulated(const AxisTaps& taps, Range outputs);
void tabulate(const AxisTaps& taps, Range outputs, AxisTaps& table, std::vector<double>& weights);

// The rows of a ruled axis that show its extremes: those at its edges, and some between.
std::vector<AxisTaps> sample_rows(const AxisTaps& taps);

// Calls `body(rows)` for all its outputs, some at a time.
void for_all_rows(const AxisTaps& taps, const std::function<void(const AxisTaps&)>& body);

// Whether a table of so many taps would outgrow both a cache and the data.
bool is_large_table(double taps, double data_bytes);

}  // namespace pyacl
