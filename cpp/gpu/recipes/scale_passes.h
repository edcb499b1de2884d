// A scale plan's passes, as cl/scale_taps.cl reads them.
#pragma once

#include "gpu/recipes/candidates.h"

namespace pyacl::gpu {

// The constant border's part of a real sum. The border may be infinite. -0 says that it is no tap.
inline double border_share(const ScalePlan& plan, int axis, int64_t output) {
  const double weight = plan.axes[axis].outside[output];
  return weight == 0 ? -0.0 : weight * plan.border_value + 0;
}

class ScalePasses {
 public:
  ScalePasses(const ScalePlan& plan, const DeviceInfo& device);

  // Starts a program of `files`, after cl/scale_taps.cl, and fills the recipe's tables. `input` is the array
  // that holds the plan's input, and `extent` bounds the kernel's own offsets. With a `reader`, that file
  // says what lies at an offset, and `input` only gives the strides.
  Source source(Recipe& recipe, const std::vector<const char*>& files, Tier tier, const Tensor& input,
                DType output, int64_t extent, const char* reader = nullptr) const;

  // The same for a program of cl/scale_pass.cl, which has only the pass over `axis`.
  Source source_of_pass(Recipe& recipe, int axis, int64_t stride, bool is_stride_setting, Tier tier,
                        int64_t extent) const;

  // Every output gets `widths[axis]` taps from here on, all of them inside unless the axis wraps.
  int64_t first_tap(int axis, int64_t output) const;

  // Null where the axis does not change.
  const ScalePass* pass_of(int axis) const;
  bool has_bias(int axis) const;

  // Whether a family's program has the widths compiled in.
  bool has_few_taps() const;

  const ScalePlan& plan;
  PerAxis<int> order;  // the axes, as their passes run
  PerAxis<int64_t> widths;
  bool uses_double, compensates, wide_sums = false, wraps = false;
  bool weighs_in_pairs = false;  // the tables hold the pairs of cl/wide.cl

 private:
  Source begin_source(std::vector<const char*> files, Tier tier, DType input, DType output,
                      int64_t extent) const;
  void define_pass(Source& source, Recipe& recipe, int number, int axis) const;
  template <class Weight, class Given>
  std::vector<Weight> by_tap(int axis, const std::vector<Given>& weights) const;

  const DeviceInfo& device_;
};

}  // namespace pyacl::gpu
