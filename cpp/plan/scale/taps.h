// From a rule that weighs positions on an endless axis to the table of taps on a real one.
#pragma once

#include <functional>

#include "plan/scale.h"

namespace pyacl {

// An interpolation filter: a weight for each distance, in units of the filter's own width.
class Filter {
 public:
  // `method` is linear, cubic, lanczos or spline. Neighbouring taps are `spacing` apart.
  Filter(Method method, double cubic_a, double spacing, int lobes = 3);

  Method method() const { return method_; }
  double cubic_a() const { return cubic_a_; }
  double spacing() const { return spacing_; }

  // The weight is 0 from this distance on.
  double radius() const { return radius_; }

  // Replaces the distances of neighbouring taps by their weights. After one call, threads may share
  // the filter.
  void weigh(std::vector<double>& taps) const;

 private:
  struct Angle {
    double sin, cos;
  };
  void weigh_lanczos(std::vector<double>& taps) const;

  Method method_;
  double cubic_a_, spacing_, radius_;
  mutable std::vector<Angle> turns_;  // of the Lanczos window, 0, 1, 2... taps away; made on first use
};

// Makes the weights of `outputs` sum to 1 and folds the border in, as the rows of `table`, whose `size` is
// set. That input begins at the rule's position `first_input`. `weights` is room to work in.
void tabulate(const AxisRule& rule, Range outputs, int64_t first_input, AxisTaps& table,
              std::vector<double>& weights);

// Makes weights that no border reaches sum to 1, as tabulate does. Returns them less the zeros at either
// end.
Range normalise_weights(std::vector<double>& weights);

// Moves the taps that lie beyond `kept` to its ends.
void fold_into(Range kept, AxisTaps& taps);

// Refuses tables of so many bytes, if they are too many, with a MemoryError.
void check_table(double bytes, int64_t size, int64_t outputs);

}  // namespace pyacl
