// A scale plan's passes and arithmetic, as cl/scale_taps.cl and cl/scale_sums.cl read them.
#pragma once

#include "gpu/recipes/scale_signal.h"

namespace pyacl::gpu {

// The fields of a Pass.
struct PassFields {
  int64_t size = 1, rows = 1, width = 1, first = 0, centres = 0, weights = 0, bias = 0;
  int product_shift = 0, shift = 0, middle = 0;
  bool is_identity = true, wraps = false, has_bias = false, has_zeros = false, clips = false,
       is_signal = false;
};

// The choices of cl/scale_sums.cl.
struct Sums {
  // A plain float32 sum of more terms could drift past the promised accuracy.
  static constexpr int64_t kMostPlainTaps = 128;

  Arithmetic arithmetic;
  DType result;
  bool uses_double, keeps_flat;
  bool cancels_infinities = false, compensates = false, is_wide = false;
  bool fits_shorts = false;  // whether 16 bits hold the values between passes
  bool pairs_taps = false;   // whether the first pass has int16 weights, and keeps their products whole
  bool skips_missing = false;
  bool marks_missing = false;  // the plan is a mask's, and reads whether each element is its nodata

  // For a mean of few taps.
  Sums(Arithmetic kind, DType input, DType working, DType output);

  bool takes_differences() const { return keeps_flat && !skips_missing; }
  int64_t value_bytes() const {
    return (uses_double && arithmetic == Arithmetic::real ? 8 : 4) * (skips_missing ? 2 : 1);
  }
  auto fields() const {
    return std::tuple(arithmetic, keeps_flat, cancels_infinities, compensates, is_wide, fits_shorts,
                      pairs_taps);
  }

  // Under negative weights infinities may cancel, and a plain sum of bfloat16 may overflow on the way to a
  // flat region's value.
  void allow_negative_weights(DType input);

  void define(Source& source) const;
};

class ScalePasses {
 public:
  static constexpr int kNoAxis = -1;

  // The plan's input and output may have other dtypes than it works in, if that is a float that holds the
  // input.
  ScalePasses(const ScalePlan& plan, const DeviceInfo& device);

  // Starts a program with the arithmetic, followed by `files`. `extent` bounds the kernel's own offsets.
  Source source(const std::vector<const char*>& files, Tier tier, int64_t extent) const;

  // Adds an axis's tables to the recipe. They read the input from `shift` elements before its start.
  PassFields add_pass(Recipe& recipe, int axis, int64_t shift = 0) const;

  // Defines PASS(number), which is the identity for kNoAxis. With `knows_width`, a family's program has that
  // too.
  void define_pass(Source& source, Recipe& recipe, int number, int axis, bool knows_width) const;
  void define_pass(Source& source, int number, const PassFields& pass, bool knows_width) const;

  // Every output gets `widths[axis]` taps from here on, all of them inside unless the axis wraps.
  // Not for a signal.
  int64_t first_tap(int axis, int64_t output) const;

  bool has_pass(int axis) const { return pass_of(axis) != nullptr; }
  bool is_signal(int axis) const { return signal && plan.signal_axis() == axis; }
  bool wraps(int axis) const { return tabulated().axes[axis].wraps; }
  bool rounds_products(int axis) const { return has_pass(axis) && pass_of(axis)->product_shift != 0; }
  bool follows_rule() const { return signal && !signal->period; }

  const ScalePlan& plan;
  std::optional<SignalRows> signal;
  PerAxis<int> order;  // the axes: those without a pass, and then the others as they run
  PerAxis<int64_t> widths{1, 1, 1};
  Sums sums;
  bool in_teams = false;         // the tables are for cl/scale_teams.cl
  bool weighs_in_pairs = false;  // the tables hold the pairs of cl/wide.cl

 private:
  const ScalePlan& tabulated() const { return seams_ ? *seams_ : plan; }
  const ScalePass* pass_of(int axis) const;
  int64_t place_of(int axis, int64_t output, int64_t tap) const;  // among an axis's weights
  template <class Weight, class Given>
  std::vector<Weight> laid_out(int axis, const std::vector<Given>& weights) const;

  const DeviceInfo& device_;
  std::shared_ptr<const ScalePlan> seams_;  // what of a signal has tables
};

}  // namespace pyacl::gpu
