// Pooling, over one to three axes.
//
// With n the product of the axes' divisors, and under "constant" each tap outside counted as
// `border_value`, a result is:
//   max, min, majority   the chosen element; if requantized, Requant::store(element - input_zero)
//   integer avg          divide_rounded(sum, n); if requantized, with s the exact sum of
//                        (element - input_zero): Requant::store(Real(s) / Real(n))
//   integer l2           with s the exact sum of (element - input_zero)^2:
//                        Requant::store(sqrt(Real(s) / Real(n)))
//   float avg and l2     any order of summation that keeps the promised accuracy
//   median               the avg of the two middle taps, which may be one. Both zeros are +0
//   var and std          from sums about one of the taps, in float32 or float64; exact ones for integers
// Real is float32 for 8-bit data, with every step correctly rounded, and more precise otherwise.
//
// A sum is an avg whose n is 1. To another dtype, a result is what core/convert.h makes of the exact one, or
// of one in float64 for l2 and for floats. With `nodata`, n counts the taps that are not missing, and a
// result avoids it as plan/nodata.h says.
#pragma once

#include <optional>

#include "core/quant.h"
#include "plan/min_valid.h"
#include "plan/window.h"

namespace pyacl {

PYACL_NAMED_ENUM(PoolMode, max, min, avg, l2, majority, sum, median, var, std)
PYACL_NAMED_ENUM(Padding, valid, same, same_lower)  // valid adds none to the margins that are given

// What a back end makes of a window. Each switches on it with no default, and none looks at the mode.
PYACL_NAMED_ENUM(Statistic, extremum, mean, majority, median, spread)

struct PoolSpec {
  Tensor input;
  PoolMode mode = PoolMode::max;
  PerAxis<int64_t> kernel{1, 1, 1}, stride{1, 1, 1}, dilation{1, 1, 1};
  Padding padding = Padding::valid;
  PerAxis<Margins> margins{};
  bool ceil_mode = false;
  PerAxis<int64_t> bins{0, 0, 0};  // output_size; an axis with bins ignores the settings above
  PerAxis<Border> border{};
  Element border_value;  // as stored: already quantized
  bool with_indices = false;
  bool byte_indices = false;  // the indices need only tell a window's taps apart, and may be bytes
  Quant quant, out_quant;
  Rounding rounding = Rounding::half_even;
  std::optional<DType> dtype;  // the result's, if it is not the input's
  std::optional<Nodata> nodata;
  std::optional<MinValid::Given> min_valid;
};

// A plan's border is exclude whenever no tap reaches the padding, and mixed only where taps reach two kinds.
struct PoolPlan : WindowPlan {
  PoolMode mode;  // for names
  Statistic statistic;
  bool least_wins;  // of an extremum
  bool squares;     // a mean is the root of the mean square
  bool adds;        // a mean is not divided
  bool roots;       // a spread is a standard deviation
  Requant requant;
  Rounding rounding;
  std::optional<Nodata> nodata;

  std::optional<MinValid> min_valid;
  PoolPlan without_min_valid() const;
  PoolPlan counting() const;

  // Whether each window has `window_taps` taps that count.
  bool has_all_taps() const;

  // A median that is more than one of its taps runs as two plans. `middles` writes the lower of each window
  // as its result and the upper as its index. Their mean takes those as alternate rows.
  bool averages_middles() const;
  bool writes_middles() const { return statistic == Statistic::median && index_use == IndexUse::written; }
  PoolPlan middles() const;
  PoolPlan mean_of_middles() const;

  bool spreads_in_double() const;

  // Whether a mean is more than a plain one in the input's dtype. It is then not requantized.
  bool converts() const { return adds || nodata || output.dtype != input.dtype; }
  bool has_byte_roots() const { return squares && size_of(input.dtype) == 1 && output.dtype == input.dtype; }

  // Each back end sums floats about its own pivots, and their last bits must not decide a byte's tie.
  bool rounds_by_way_of_float() const {
    return statistic == Statistic::spread && is_float(input.dtype) && size_of(output.dtype) == 1;
  }

  // The result of a mean that is not requantized, or of a spread.
  Element stored(double value) const {
    if (rounds_by_way_of_float()) value = float(value);
    const Element result = converted(value, output.dtype, rounding);
    return nodata ? nodata->avoided(result, value) : result;
  }

  // The index of input element (d, h, w) is index_origin + (d, h, w) . index_steps. Of equal extremes,
  // and of NaNs, the lowest index wins; once transposed, that is no longer the first in memory. A missing tap
  // loses to every other.
  // Indices that are bytes have steps of their own, with which those of one window span at most 256.
  int64_t index_origin;
  PerAxis<int64_t> index_steps;
  bool with_indices() const { return statistic == Statistic::extremum && index_use == IndexUse::written; }

  // Whether the CPU pools the elements' ranks in their place, of which a missing one has the lowest.
  bool is_ranked() const { return with_indices() && nodata; }

  // Whether so many windows read each element that the CPU finds their indices axis by axis.
  bool slides_indices() const;

  void store_index(std::byte* indices, int64_t place, int64_t index) const {
    if (index_dtype == DType::u8) return void(indices[place] = std::byte(index));
    reinterpret_cast<int64_t*>(indices)[place] = index;
  }

  // Of a whole window, padding included. It may pass 64 bits.
  double kernel_taps() const {
    return double(axes[0].kernel) * double(axes[1].kernel) * double(axes[2].kernel);
  }

  // No divisor is larger. It is at most 2^31, or 64 times the input's spatial size.
  int64_t window_taps() const;

  // The most taps of a window that read the input.
  int64_t most_reads() const { return axes[0].most_reads() * axes[1].most_reads() * axes[2].most_reads(); }

  Part<PoolPlan> part(const Region& region) const;
  PoolPlan transposed(const PerAxis<int>& order) const;
};

PoolPlan plan_pool(const PoolSpec& spec);

}  // namespace pyacl
