// Scale, over one to three axes: a table of taps per axis, and the passes that apply them.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include "core/quant.h"
#include "plan/border.h"
#include "plan/clip.h"
#include "plan/min_valid.h"
#include "plan/plan.h"
#include "plan/scale/exact.h"
#include "plan/scale/polyphase.h"

namespace pyacl {

PYACL_NAMED_ENUM(Method, nearest, linear, cubic, lanczos, area, spline, label, majority)
PYACL_NAMED_ENUM(Sampling, center, top_left, align_corners)
PYACL_NAMED_ENUM(Like, pillow, pillow12, torch, opencv, acl)

struct Interval {
  double start, stop;
};

// What the caller gave. `like` decides the meaning of whatever is left out.
struct ScaleSpec {
  Tensor input;
  int rank = 2;  // the axes before the last so many are 1, and their entries below are not read
  std::optional<PerAxis<int64_t>> size;  // or else `factor`
  std::optional<PerAxis<double>> factor;
  Method method = Method::linear;
  std::optional<bool> antialias;
  std::optional<Sampling> sampling;
  std::optional<PerAxis<Interval>> box;
  std::optional<double> cubic_a;
  std::optional<Like> like;
  std::optional<PerAxis<Border>> border;
  Element border_value;  // as stored: already quantized
  Quant quant, out_quant;
  std::optional<DType> dtype;  // the result's, if it is not the input's
  std::optional<Nodata> nodata;
  std::optional<MinValid::Given> min_valid;
  std::optional<Clip> clip;
  int64_t alpha_channels =
      0;  // if not 0, `inner` is groups of so many channels, each ending in straight alpha

  // The input beyond these repeats their ends, so it is not read.
  std::optional<PerAxis<Range>> distinct;
};

// Output `i` lies at `first + i * step`, where input element `j` lies at `j`.
struct SampleGrid {
  double first, step;

  static SampleGrid centred(double start, double step) { return {start + step / 2 - 0.5, step}; }
};

// Sets `weights` for neighbouring positions, in any unit, and returns the first position.
using TapRule = std::function<int64_t(int64_t output, std::vector<double>& weights)>;

// A signal's taps as plain numbers, from which a device works them out: see cl/scale_signal.cl.
struct PlainRule {
  Method method;
  ExactRule numbers{};
  std::optional<RoundedPositions> positions{};  // a preset's
  std::vector<Stretch> stretches{};             // or those of its nearest, by a running sum
  bool rounds = false;                          // whether nearest does, or floors
  int lobes = 3;
  Cover cover = Cover::overlaps;
};

// How the table of an axis is made. A signal keeps this in place of the table.
struct AxisRule {
  TapRule taps;  // null if outputs are single elements, which `phases` then finds
  double reach;  // it gives at most so many weights
  Border border;
  double sliver = 0;          // a weight below this comes of a rounded position, and is dropped
  bool interpolates = false;  // then an output on an element has that alone, and no other has slivers
  std::function<double(int64_t)> total{};  // of an output's weights, if that is not 1
  std::optional<Polyphase> phases{};       // the same taps, nearly, if they have that form
  Range seams[2]{};                        // with `phases`: the outputs whose windows lie across an edge
  double gain = 1;                         // about the largest sum of an output's |weight|
  std::optional<PlainRule> plain{};        // the same taps, if a device can work them out
};

// A signal's axis, or a part of it.
struct SignalAxis {
  std::shared_ptr<const AxisRule> rule;  // null on any other axis
  int64_t first_output = 0, first_input = 0;
  bool is_adjoint = false;  // then the rule is the forward call's, and inputs and outputs change places

  const Polyphase& phases() const { return *rule->phases; }
  int64_t start_of(int64_t output) const { return phases().start_of(first_output + output) - first_input; }
};

// Output `i` is the sum over k < count[i] of weights[i * width + k] * input[first[i] + k], plus
// outside[i] * border_value. Borders are folded into the weights, so taps lie inside the input,
// except that with `wraps` an index may reach past the end, once, and continues from 0.
// `first` need not rise with `i`. Weights past count[i] are 0, and so may be some before it.
// An axis that is `ruled` has no tables, nor has its pass, and its `width` is rough.
struct AxisTaps {
  int64_t size = 1, outputs = 1;
  int32_t width = 1;
  std::vector<int32_t> first, count;
  std::vector<double> weights;
  std::vector<double> outside;  // empty unless a constant border is reached
  bool wraps = false;
  bool loses_weight = false;  // whether some outputs' weights sum to less than 1
  int weight_bits = 0;        // if not 0, weights have so many bits after the point: see round_real_weights
  Margins margins;
  Interval box{0, 1};  // what the outputs cover of the input
  SignalAxis ruled;

  // Where the outputs lie. Without a grid, as under a preset's area, each lies at the mean of its taps.
  std::optional<SampleGrid> grid;

  bool leaves_input() const { return margins.before > 0 || margins.after > 0; }
  int64_t first_output_at(int64_t position) const;
  double outside_of(int64_t output) const { return outside.empty() ? 0 : outside[output]; }

  // Calls `body(index, weight)` for those of a tabulated output that have a weight.
  template <class Body>
  void for_each_tap(int64_t output, const Body& body) const {
    for_each_tap(output, weights, body);
  }

  // The same with other weights, which are laid out like its own.
  template <class Body>
  void for_each_tap(int64_t output, const std::vector<double>& others, const Body& body) const {
    for (int64_t k = 0, index = first[output]; k < count[output]; ++k, ++index)
      if (const double weight = others[output * width + k]; weight != 0)
        body(index < size ? index : index - size, weight);
  }

  // The input that the outputs in `range` read: one range, or two where taps wrap.
  std::vector<Range> sources(Range range) const;

  // As AnyPlan describes it. Not for parts.
  Positions positions() const;
};

// The weight of the taps that lie outside on one axis or on another.
template <class Real>
Real either(Real outside, Real other) {
  return outside + (1 - outside) * other;
}

// The pass along one axis. An axis whose taps are the identity has no pass.
//
// All but `axis` is for Arithmetic::fixed. The first pass reads bytes as 0..255: int8 is moved up by 128
// on the way in and down on the way out. All in exact integers, a pass gives
//   term[k] = (weights[i * width + k] * x[k] + half(product_shift)) >> product_shift
//   sum     = bias[i] + term[0] + term[1] + ...
//   y       = (sum + half(shift)) >> shift, then clipped to 0..255 if `clips`
// where half(n) is 2^n / 2, or 0 when n is 0, and >> rounds down.
struct PassFormat {
  int axis;
  int product_shift = 0;  // 0, or 15 for a rounding high multiply
  int shift = 0;
  bool clips = false;
  bool is_centred = false;     // whether `bias` makes up for weights that do not sum to 1, at level 128
  bool needs_64_bits = false;  // whether `sum` may leave int32; `y` never does
  int64_t sum_bound = 0;  // bounds the distance of sum + half(shift) from its value where all levels are 128
};

struct ScalePass : PassFormat {
  std::vector<int32_t> weights;
  std::vector<int64_t> bias;  // per output, or empty: the constant border's share, and any offset of y
};

enum class Arithmetic : uint8_t {
  // Any plan whose outputs are single elements. There are no passes, counts or weights. Elements are
  // copied; if requantized, Requant::store(element - input_zero). An output that is `outside` is the
  // border's.
  nearest,
  // All other 8-bit data: the same bits everywhere. The last pass's y, with `fraction_bits` bits after the
  // point, is clipped and stored. Only a requantized plan has any: it stores
  // Requant::store(float32(y) * 2^-fraction_bits - input_zero), with y moved back down for int8.
  fixed,
  // The rest: float32, or float64 for float64, for 32- and 64-bit integers and wherever the promised
  // accuracy needs it. Integers round half to even and saturate; nothing is clipped between passes.
  // A weight of 0 must not spread a NaN or an infinity.
  real,
  // Labels. There are no passes, and each axis's weights and `outside` are whole numbers.
  // A tap's votes are the product of its weights, and a missing one has none.
  // The label with the most wins, and of those the smallest.
  votes,
};

// What a part takes over as it is.
struct ScaleSettings : Plan {
  Arithmetic arithmetic;
  int fraction_bits = 0;
  double border_value = 0;
  Element border_element;  // the same in the input's dtype
  Requant requant;

  // The input is converted to this dtype, scaled in it, and converted again, as core/convert.h does it. From
  // float64 to bytes that is by way of float32, so that no back end's last bits decide a tie.
  DType working_dtype;

  // Under `real`, the weights of the other taps are scaled to sum to 1. Negative weights, a preset's and a
  // single pick cannot be, so there the plan `is_masked`: an output that weighs a missing tap is missing.
  // Other results avoid nodata, as plan/nodata.h says.
  std::optional<Nodata> nodata;
  bool is_masked = false;

  std::optional<MinValid> min_valid;
  std::optional<Clip> clip;  // the last step

  // Integer results must not depend on how the arrays lie or are cut, so every kernel keeps the plan's
  // order of passes and of taps.
  bool keeps_order = false;

  // In the working dtype, colours are multiplied by alpha before the passes and divided by it after. Bytes do
  // that as plan/picture.h says. In floats, a transparent pixel's colours become 0, and alpha is carried
  // times `alpha_unit`, so that one constant border serves every channel.
  int64_t alpha_channels = 0;
  double alpha_unit = 1;

  double most_votes = 0;  // of an output

  bool is_mean = true;  // whether each output's weights sum to 1. An adjoint's need not, nor OpenCV's area's
  double gain = 1;  // under `real`: bounds an output's sum of |weight|, and so how far rounding errors grow

  static constexpr double kMaxFloatGain = 8;  // past it, sums in float32 could break the promised accuracy

  bool has_negative_weights() const { return gain > 1 + 1e-12; }
};

struct ScalePlan : ScaleSettings {
  PerAxis<AxisTaps> axes;
  std::vector<ScalePass> passes;  // in order, which may be any. Floats may take another

  bool rounds_by_way_of_float() const {
    return arithmetic == Arithmetic::real && working_dtype == DType::f64 && size_of(output.dtype) == 1;
  }

  // The result for `value`, the real one.
  Element stored(double value) const;

  // What an output that is outside gets under `nearest`.
  Element picked_border() const;

  bool has_constant_border() const;

  // Whether it runs as `working` does, with steps before and after.
  bool is_staged() const;

  // The plan from and to the working dtype, with no missing values or alpha, and under `nearest` no border.
  ScalePlan working() const;

  ScalePlan unclipped() const;

  // As plan/min_valid.h describes them.
  ScalePlan without_min_valid() const;
  ScalePlan counting() const;

  int64_t most_taps() const { return int64_t{axes[0].width} * axes[1].width * axes[2].width; }

  // The plan of those of its passes, for an `input` of any size on the other axes.
  ScalePlan with_passes(Range kept, const Tensor& input) const;

  // The two plans that make up a masked one. `unmasked` stops at the dtype that results are rounded from.
  // `mask` scales bytes that are 1 for a missing element, to bytes that are not 0 for a missing result.
  ScalePlan unmasked() const;
  ScalePlan mask() const;

  PerAxis<Margins> margins() const;
  Part<ScalePlan> part(const Region& region) const;
  ScalePlan transposed(const PerAxis<int>& order) const;
  int64_t table_bytes() const;

  // The next two functions are for tabulated plans that do not wrap.

  // Reverses an axis of both the input and the output. Only nearest and fixed point keep their bits.
  void mirror(int axis);

  // Leaves out of the input the rows that no output reads. Returns the others.
  std::vector<int32_t> drop_unread_rows();

  // A signal has a rule for one axis, and leaves the others as they are.
  static constexpr int kNoSignalAxis = -1;
  int signal_axis() const;

  // The same plan with no rule, for whoever reads tables. 8-bit results keep their bits.
  ScalePlan tabulated() const;
  // The same for some outputs of the ruled axis, from the whole input.
  ScalePlan tabulated(Range outputs) const;
  // How many of those outputs to tabulate at a time: all, unless their table would dwarf the data.
  int64_t outputs_per_table() const;

  // Whether it has a Polyphase that kernels can follow, unless a table is quicker and gives the same bits.
  bool is_polyphase() const;
};

// Refuses a box's interval that is empty, or too far away to have whole pixels.
void check_box(Interval box, int axis);

// An end that passes an edge of `size` pixels by less than 1e-6 lies on it.
Interval snapped(Interval box, int64_t size);

// Checks `spec` and describes the result, without building tables.
Tensor scale_output(const ScaleSpec& spec);

ScalePlan plan_scale(const ScaleSpec& spec);

}  // namespace pyacl
