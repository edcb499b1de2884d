// One output of a scale with missing values, from its taps.
#pragma once

#include "plan/scale.h"

namespace pyacl::cpu::scalar {

class NodataMean {
 public:
  explicit NodataMean(const ScalePlan& plan) : plan_(plan) {}

  void add(double weight, Element element) {
    if (weight == 0 || plan_.nodata->marks(element)) return;
    const double value = element.as_double(plan_.input.dtype);
    sum_ += weight * value;
    weights_ += weight;
    least_ = std::fmin(least_, value);
    greatest_ = std::fmax(greatest_, value);
  }

  void add(double weight, const std::byte* item) {
    Element element;
    std::memcpy(&element.bits, item, size_of(plan_.input.dtype));
    add(weight, element);
  }

  Element result() const {
    if (weights_ == 0) return plan_.nodata->output;
    const auto rough = double(sum_ / weights_);
    return plan_.stored(rough < least_ ? least_ : rough > greatest_ ? greatest_ : rough);
  }

 private:
  const ScalePlan& plan_;
  long double sum_ = 0, weights_ = 0;
  double least_ = INFINITY, greatest_ = -INFINITY;
};

}  // namespace pyacl::cpu::scalar
