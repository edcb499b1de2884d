// Between the arrays of a scale, which may have any two dtypes and missing values, and lines of reals.
#pragma once

#include "plan/scale.h"

namespace pyacl::cpu::PYACL_TARGET {

// Lines have room for eight vectors past their end.
template <class Real>
class RealLines {
 public:
  explicit RealLines(const ScalePlan& plan);

  void read(const std::byte* items, int64_t count, Real* reals) const;
  void write(const Real* reals, int64_t count, std::byte* items) const;

  // Writes the quotients, which avoid nodata, or that where a weight is 0. The quotient of a finite sum is
  // finite. It may change `sums`.
  void write_means(Real* sums, const Real* weights, int64_t count, std::byte* items) const;

  Real input_marker = 0;  // what a missing element is read as

 private:
  const ScalePlan& plan_;
  Real output_marker_ = 0;
  Collisions collisions_;
  bool reads_bits_ = false, writes_bits_ = false;  // several 64-bit integers may become the same double
  bool divides_to_result_ = false;
  void (*divide_)(const Real* sums, const Real* weights, int64_t count, Real marker, const Collisions&,
                  std::byte* items) = nullptr;
};

}  // namespace pyacl::cpu::PYACL_TARGET
