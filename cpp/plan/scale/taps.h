// From a rule that weighs positions on an endless axis to the table of taps on a real one.
#pragma once

#include <functional>

#include "plan/scale.h"

namespace pyacl {

// An interpolation filter: a weight for each distance, in units of the filter's own width.
class Filter {
 public:
  // `method` is linear, cubic or lanczos. Neighbouring taps are `spacing` apart.
  Filter(Method method, double cubic_a, double spacing, int lobes = 3);

  // The weight is 0 from this distance on.
  double radius() const { return radius_; }

  // Replaces the distances of neighbouring taps by their weights. After one call, threads may share
  // the filter for as many taps about a position.
  void weigh(std::vector<double>& taps) const;

 private:
  struct Angle {
    double sin, cos;
  };
  void weigh_lanczos(std::vector<double>& taps) const;

  Method method_;
  double cubic_a_, spacing_, radius_;
  mutable std::vector<Angle> turns_;  // of the Lanczos window, 0, 1, 2... taps away; grown on demand
};

// Sets `weights` for neighbouring positions, in any unit, and returns the first position.
using TapRule = std::function<int64_t(int64_t output, std::vector<double>& weights)>;

// Makes the weights sum to 1 and folds the border in. `rule` gives at most `reach` weights.
AxisTaps weighted_taps(int64_t size, int64_t outputs, double reach, Border border, const TapRule& rule);

// Makes weights that no border reaches sum to 1, as weighted_taps does. Returns them less the zeros at either
// end.
Range normalise_weights(std::vector<double>& weights);

// Gives each row of the weights `width` places, which must hold its taps.
void set_width(AxisTaps& taps, int32_t width);

// Moves the taps that lie beyond `kept` to its ends.
void fold_into(Range kept, AxisTaps& taps);

// Refuses tables of so many bytes, if they are too many, with a MemoryError.
void check_table(double bytes, int64_t size, int64_t outputs);

// `pick` is called for each output in order. A position past an end takes that end.
AxisTaps nearest_taps(int64_t size, int64_t outputs, const std::function<int64_t(int64_t)>& pick);

}  // namespace pyacl
