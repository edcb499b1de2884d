// The arithmetic of the libraries that `like` names. Each float here is a float32 there.
#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/scale/signal.h"

namespace pyacl {
namespace {

// Refuses what a library lacks.
struct Limits {
  const ScaleSpec& spec;

  template <class... Parts>
  void refuse_if(bool asked, const Parts&... what) const {
    if (asked)
      fail<ValueError>("like=\"", name_of(*spec.like), "\" does not have ", what...,
                       "; leave out one or the other");
  }

  void no_volumes() const { refuse_if(spec.rank == 3, "three spatial axes"); }

  void no_sampling(Sampling sampling) const {
    refuse_if(spec.sampling == sampling, "sampling=\"", name_of(sampling), "\" with method=\"",
              name_of(spec.method), "\"");
  }

  // Takes the library's only value of each of these, and refuses any other.
  ScaleOptions settle(bool antialias, Sampling sampling, double cubic_a, Border border) const {
    const bool filters = spec.method != Method::nearest && spec.method != Method::area;
    refuse_if(filters && spec.antialias == !antialias, "antialias=", antialias ? "False" : "True",
              " with method=\"", name_of(spec.method), "\"");
    refuse_if(spec.cubic_a.value_or(cubic_a) != cubic_a, "cubic_a=", spec.cubic_a.value_or(0), " here, only ",
              cubic_a);
    refuse_if(filters && spec.border && *spec.border != PerAxis<Border>{border, border, border},
              "that border here, only \"", border == Border::exclude ? "exclude" : "replicate", "\"");
    return {spec.method, antialias, spec.sampling.value_or(sampling), cubic_a,
            filters ? border : Border::exclude};
  }
};

AxisTaps on_grid(AxisTaps taps, Sampling sampling, double step, double start = 0) {
  taps.grid = sampling == Sampling::center ? SampleGrid::centred(start, step) : SampleGrid{start, step};
  return taps;
}

// How far rounding to `Real` may move a position on the axis.
template <class Real>
double jitter_of(const ScaleAxis& axis) {
  return 2 * double(std::max(axis.size, axis.outputs)) * std::numeric_limits<Real>::epsilon() *
         std::clamp(axis.step(), 0.5, 2.0);
}

PlainRule plain_filter(const Filter& filter, RoundedPositions positions) {
  PlainRule rule{filter.method(), {}, positions};
  rule.numbers.side = side_of(filter);
  rule.numbers.times = filter.spacing(), rule.numbers.cubic_a = filter.cubic_a();
  rule.lobes = int(filter.radius());
  return rule;
}

PlainRule plain_area(Cover cover, RoundedPositions positions) {
  PlainRule rule{Method::area, {}, positions};
  rule.numbers.length_rest = positions.step;
  rule.cover = cover;
  return rule;
}

// The taps of `filter` at its own width.
AxisTaps interpolating_taps(const ScaleAxis& axis, const Filter& filter, Border border, double jitter,
                            RoundedPositions positions) {
  const int64_t side = int64_t(filter.radius());
  const auto locate = [=](int64_t first, int64_t count, int64_t* starts, double* fractions) {
    positions.locate(first, count, side - 1, starts, fractions);
  };
  const auto weigh = [=](int64_t i, std::vector<double>& weights) {
    int64_t start;
    double fraction;
    locate(i, 1, &start, &fraction);
    weights.resize(2 * side);
    for (int64_t k = 0; k < 2 * side; ++k) weights[k] = double(k + 1 - side) - fraction;
    filter.weigh(weights);
    return start;
  };
  AxisRule rule{weigh, 2 * double(side), border};
  if (axis.signal) weigh_by_filter(rule.phases.emplace(located_rule(positions.step, jitter, locate)), filter);
  rule.plain = plain_filter(filter, positions);
  return weighted_taps(axis, std::move(rule));
}

// A position past the last element takes that.
Locate picking(const ScaleAxis& axis, RoundedPositions positions, bool rounds) {
  return [=, last = axis.size - 1](int64_t first, int64_t count, int64_t* starts, double* fractions) {
    positions.pick(first, count, rounds, starts, fractions);
    for (int64_t i = count - 1; i >= 0 && starts[i] > last; --i) starts[i] = last;
  };
}

std::optional<AxisTaps> ruled_picks(const ScaleAxis& axis, double jitter, RoundedPositions positions,
                                    bool rounds) {
  if (!axis.signal) return std::nullopt;
  return signal_picks(axis, located_rule(positions.step, jitter, picking(axis, positions, rounds)),
                      Border::exclude, PlainRule{Method::nearest, {}, positions, {}, rounds});
}

AxisTaps picked_taps(const ScaleAxis& axis, double jitter, RoundedPositions positions, bool rounds = false) {
  std::optional<AxisTaps> taps = ruled_picks(axis, jitter, positions, rounds);
  return taps ? std::move(*taps) : nearest_taps(axis, picking(axis, positions, rounds));
}

// The plain means of `covered(output)`, which are `step` elements give or take one or two. A phase stands for
// a count.
template <class Covered>
AxisTaps uniform_taps(const ScaleAxis& axis, double step, PlainRule plain, Covered covered) {
  constexpr int kCounts = 4;
  const auto weigh = [=](int64_t i, std::vector<double>& weights) {
    const Range range = covered(i);
    weights.assign(std::max<int64_t>(range.size(), 0), 1);
    return range.begin;
  };
  const int64_t fewest = std::max<int64_t>(int64_t(step) - 1, 1);
  AxisRule rule{weigh, double(fewest + kCounts), Border::exclude};
  rule.plain = std::move(plain);
  if (axis.signal && step < Polyphase::kMaxWindow) {
    const auto position = [=](int64_t i) {
      const Range range = covered(i);
      return double(range.begin) + double(std::max(range.size(), fewest) - fewest) / kCounts;
    };
    Polyphase& phases = rule.phases.emplace(located_rule(step, 2, locating(0, position)));
    phases.window = int32_t(fewest + kCounts - 1 - (step < 2));
    phases.is_straight = true;
    phases.is_symmetric = false;
    for (int i = 1; i < kCounts; ++i) add_knot(phases.period / kCounts * i, phases);
    phases.raw_weights = [=, period = phases.period, window = phases.window](double phase,
                                                                             std::vector<double>& weights) {
      weights.assign(fewest + int64_t(phase) * kCounts / period, 1);
      weights.resize(window);
    };
  }
  return weighted_taps(axis, std::move(rule));
}

// Pillow's convolution, which torch's antialiasing repeats in `Real`. Area is a box filter.
template <class Real>
AxisTaps convolution_taps(const ScaleAxis& axis, const ScaleOptions& options, Real start, Real step) {
  const Real widening = std::max<Real>(step, 1), spacing = 1 / widening;
  const bool is_box = options.method == Method::area;
  const Filter filter(options.method, options.cubic_a, spacing);
  const Real support = Real(is_box ? 0.5 : filter.radius()) * widening;
  const auto centre_of = [=](int64_t i) { return Real(start + (double(i) + 0.5) * step); };
  const auto around = [=](Real centre) {
    return Range{floor_of(centre - support + 0.5), int64_t(centre + support + 0.5)};
  };
  const auto distance = [=](int64_t position, Real centre) {
    return (Real(position) - centre + 0.5) * spacing;
  };
  if (is_box) {
    const RoundedPositions centres{start, step, 0.5};
    if (auto picks = step <= 1 ? ruled_picks(axis, jitter_of<Real>(axis), centres, false) : std::nullopt)
      return std::move(*picks);
    return uniform_taps(axis, step, plain_area(Cover::centres, centres), [=](int64_t i) {
      const Real centre = centre_of(i);
      Range range = around(centre);
      range.begin += range.size() > 0 && !(distance(range.begin, centre) > -0.5);
      range.end -= range.size() > 0 && !(distance(range.end - 1, centre) <= 0.5);
      return range;
    });
  }
  const auto weigh = [=](int64_t i, std::vector<double>& weights) {
    const Real centre = centre_of(i);
    const Range range = around(centre);
    weights.resize(std::max<int64_t>(0, range.size()));
    for (int64_t k = 0; k < range.size(); ++k) weights[k] = distance(range.begin + k, centre);
    filter.weigh(weights);
    return range.begin;
  };
  // The ends are rounded in `Real`, each by up to an ulp of the axis.
  const double ulp = double(axis.size) * std::numeric_limits<Real>::epsilon();
  AxisRule rule{weigh, 2 * double(support) + 2 + 2 * ulp, Border::exclude};
  if (axis.signal && ulp < 0x1p-10) {
    const auto position = [=](int64_t i) { return double(centre_of(i)) - 0.5; };
    weigh_by_filter(rule.phases.emplace(located_rule(step, 2 * ulp, locating(side_of(filter) - 1, position))),
                    filter);
  }
  if (std::is_same_v<Real, double>) rule.plain = plain_filter(filter, {start, step, 0.5, 0.5});
  return on_grid(weighted_taps(axis, std::move(rule)), Sampling::center, step, start);
}

// The first `count` values of a running sum.
std::vector<Stretch> stretches_of(double sum, double step, int64_t count) {
  std::vector<Stretch> stretches;
  for (int64_t first = 0; first < count;) {
    const double second = sum + step, third = second + step, even = second - sum;
    const double limit = std::ldexp(2.0, std::ilogb(sum));
    // A tie rounds to an even sum, so only the first step may differ.
    const double length = even == 0                                 ? INFINITY
                          : third < limit && third - second == even ? std::floor((limit - sum) / even) - 1
                                                                    : 1;
    stretches.push_back({double(first), sum, even});
    first += int64_t(std::min(length, double(count)));
    sum = stretches.back().at(first - 1) + step;
  }
  return stretches;
}

// The pixels under the outputs' centres, by a running sum with all its rounding errors.
AxisTaps stepping_nearest(const ScaleAxis& axis, double start, double step) {
  const PlainRule plain{Method::nearest, {}, {}, stretches_of(start + step * 0.5, step, axis.outputs)};
  const auto locate = [=, stretches = plain.stretches, last = axis.size - 1](
                          int64_t first, int64_t count, int64_t* starts, double* fractions) {
    auto stretch = stretches.rbegin();
    while (stretch->first_output > double(first)) ++stretch;
    double at = stretch->at(first);
    for (int64_t i = 0; i < count; ++i, at += step) starts[i] = std::min(int64_t(at), last);
    std::fill_n(fractions, count, 0);
  };
  std::optional<AxisTaps> taps =
      signal_picks(axis, located_rule(step, jitter_of<double>(axis), locate), Border::exclude, plain);
  return on_grid(taps ? std::move(*taps) : nearest_taps(axis, locate), Sampling::center, step, start);
}

// Pillow ---------------------------------------------------------------------------------------------

ScaleOptions pillow_options(const ScaleSpec& spec) {
  const Limits limits{spec};
  limits.no_volumes();
  limits.no_sampling(Sampling::top_left);
  limits.no_sampling(Sampling::align_corners);
  ScaleOptions options = limits.settle(true, Sampling::center, -0.5, Border::exclude);
  options.byte_format = spec.like == Like::pillow12 ? ByteFormat::pillow12 : ByteFormat::pillow;
  return options;
}

AxisTaps pillow_taps(const ScaleSpec& spec, const ScaleOptions& options, int index,
                     const PerAxis<ScaleAxis>& axes) {
  const ScaleAxis& axis = axes[index];
  const float start = float(axis.box.start), stop = float(axis.box.stop);
  const double step = double(stop - start) / double(axis.outputs);
  if (options.method != Method::nearest) return convolution_taps<double>(axis, options, start, step);
  if (spec.input.dtype != DType::u16) return stepping_nearest(axis, start, step);
  return on_grid(picked_taps(axis, jitter_of<double>(axis), {start, step, 0.5}), Sampling::center, step,
                 start);
}

// torch ----------------------------------------------------------------------------------------------

ScaleOptions torch_options(const ScaleSpec& spec) {
  const Limits limits{spec};
  const bool nearest = spec.method == Method::nearest, lanczos = spec.method == Method::lanczos;
  const bool antialias = spec.antialias.value_or(lanczos) && !nearest && spec.method != Method::area;
  limits.refuse_if(spec.rank != 2 && (antialias || lanczos || spec.method == Method::cubic),
                   "cubic, lanczos or antialias over ",
                   spec.rank == 1 ? "one spatial axis" : "three spatial axes");
  if (nearest || lanczos) limits.no_sampling(Sampling::align_corners);
  if (!nearest) limits.no_sampling(Sampling::top_left);
  ScaleOptions options =
      limits.settle(antialias || lanczos, nearest ? Sampling::top_left : Sampling::center,
                    antialias ? -0.5 : -0.75, antialias ? Border::exclude : Border::replicate);
  if (spec.rank == 2 && spec.method != Method::area) options.byte_format = ByteFormat::torch;
  return options;
}

double truncated_size(double size, double factor) { return std::floor(size * factor); }

template <class Real>
Real torch_step(const ScaleAxis& axis, Sampling sampling) {
  if (sampling == Sampling::align_corners)
    return axis.outputs > 1 ? Real(axis.size - 1) / Real(axis.outputs - 1) : 0;
  return axis.factor > 0 ? Real(1 / axis.factor) : Real(axis.size) / Real(axis.outputs);
}

template <class Real>
AxisTaps torch_filter(const ScaleOptions& options, const ScaleAxis& axis, bool floors_in_float32) {
  const Real step = torch_step<Real>(axis, options.sampling);
  if (options.antialias) return convolution_taps<Real>(axis, options, 0, step);
  const double offset = options.sampling == Sampling::align_corners ? 0 : 0.5;
  // In float32 the product is exact, and fusing it would only take longer.
  const bool rounds = std::is_same_v<Real, float>;
  const RoundedPositions positions{0, step, offset, offset, rounds, rounds, !rounds, floors_in_float32};
  const double jitter = rounds || floors_in_float32 ? jitter_of<float>(axis) : jitter_of<double>(axis);
  return on_grid(
      interpolating_taps(axis, Filter(options.method, options.cubic_a, 1), options.border, jitter, positions),
      options.sampling, torch_step<double>(axis, options.sampling));
}

// Small results have a kernel of their own, which knows a kept or doubled size whatever the factor.
template <class Real>
AxisTaps torch_nearest(Sampling sampling, ScaleAxis axis, bool is_small) {
  const bool centred = sampling == Sampling::center;
  if (is_small && !centred && (axis.outputs == axis.size || axis.outputs == 2 * axis.size)) axis.factor = 0;
  const Real step = torch_step<Real>(axis, sampling);
  RoundedPositions positions{0, step, 0.5 * centred};
  positions.floors_in_float32 = true;
  const bool rounds = centred && !is_small;
  if (rounds) {
    positions.shift = 0.5;
    positions.rounds_output = positions.rounds_position = std::is_same_v<Real, float>;
    positions.is_fused = std::is_same_v<Real, double>;
  }
  return on_grid(picked_taps(axis, jitter_of<float>(axis), positions, rounds), sampling,
                 torch_step<double>(axis, sampling));
}

AxisTaps torch_taps(const ScaleSpec& spec, const ScaleOptions& options, int index,
                    const PerAxis<ScaleAxis>& axes) {
  ScaleAxis axis = axes[index];
  const int64_t size = axis.size, outputs = axis.outputs;
  const DType dtype = spec.input.dtype;
  if (options.method == Method::nearest) {
    const bool is_small = spec.rank == 2 && axes[kHeight].outputs + axes[kWidth].outputs <= 128;
    return dtype == DType::f64 && !is_small ? torch_nearest<double>(options.sampling, axis, is_small)
                                            : torch_nearest<float>(options.sampling, axis, is_small);
  }
  if (options.method == Method::area) {  // adaptive pooling
    PlainRule plain{Method::area, exact_numbers(options, axis)};
    plain.cover = Cover::touched;
    return uniform_taps(axis, axis.step(), plain, [=](int64_t i) {
      return Range{i * size / outputs, ceil_div((i + 1) * size, outputs)};
    });
  }
  // An axis that keeps its size is left alone whatever the factor, except by plain cubic on floats.
  if (outputs == size && (options.antialias || options.method == Method::linear || !is_float(dtype)))
    axis.factor = 0;
  const bool in_float32 = is_float(dtype) && dtype != DType::f64;
  return in_float32 ? torch_filter<float>(options, axis, false)
                    : torch_filter<double>(options, axis, dtype == DType::f64);
}

// OpenCV ---------------------------------------------------------------------------------------------

ScaleOptions opencv_options(const ScaleSpec& spec) {
  const Limits limits{spec};
  const bool nearest = spec.method == Method::nearest;
  limits.no_volumes();
  limits.no_sampling(Sampling::align_corners);
  if (!nearest) limits.no_sampling(Sampling::top_left);
  return limits.settle(false, nearest ? Sampling::top_left : Sampling::center, -0.75, Border::replicate);
}

double half_even_size(double size, double factor) { return std::nearbyint(size * factor); }

double opencv_zoom(const ScaleAxis& axis) {
  return axis.factor > 0 ? axis.factor : double(axis.outputs) / double(axis.size);
}

// A true area mean, less slivers. Their weight is lost, which a byte's rounding hides; there, weights still
// sum to 1 as fixed point needs.
AxisTaps opencv_shrinking_area(const ScaleAxis& axis, double step, bool may_lose_weight) {
  // If any edge cuts off a sliver, one of the first thousand does, unless rounding decides it.
  constexpr int64_t kTriedOutputs = 1 << 12;
  constexpr double kRoundingLoss = 1e-12;
  const auto covered = [=](int64_t i) {
    return Interval{double(i) * step, std::min(double(i) * step + step, double(axis.size))};
  };
  const auto overlap = [](Interval area, int64_t index) {
    return std::min(area.stop, double(index + 1)) - std::max(area.start, double(index));
  };
  const auto weigh = [=](int64_t i, std::vector<double>& weights) {
    const Interval area = covered(i);
    const auto first = int64_t(area.start);
    weights.resize(std::max<int64_t>(0, int64_t(std::ceil(area.stop)) - first));
    for (int64_t k = 0; k < int64_t(weights.size()); ++k) {
      const double weight = overlap(area, first + k);
      weights[k] = weight > kOpenCvSliver ? weight : 0;
    }
    return first;
  };
  const auto total = [=](int64_t i) {
    const Interval area = covered(i);
    const int64_t first = int64_t(area.start), last = int64_t(std::ceil(area.stop)) - 1;
    const auto lost = [&](int64_t index) {
      return overlap(area, index) <= kOpenCvSliver ? overlap(area, index) : 0;
    };
    return last < first ? 1 : 1 - (lost(first) + (last > first ? lost(last) : 0)) / (area.stop - area.start);
  };
  bool loses_weight = false;
  for (int64_t i = 0; may_lose_weight && !loses_weight && i < std::min(axis.outputs, kTriedOutputs); ++i)
    loses_weight = total(i) < 1 - kRoundingLoss;
  AxisRule rule{weigh, step + 3, Border::exclude};
  if (loses_weight) rule.total = total;
  if (axis.signal) {
    Polyphase& phases = rule.phases.emplace(located_rule(
        step, jitter_of<double>(axis), locating(0, [=](int64_t i) { return double(i) * step; })));
    weigh_by_area(phases, step, kOpenCvSliver);
    if (loses_weight) phases.fixed_total = step;
  }
  rule.plain = plain_area(Cover::without_slivers, {0, step});
  AxisTaps taps = weighted_taps(axis, std::move(rule));
  taps.loses_weight = loses_weight;
  return taps;
}

// Whether OpenCV's x86 builds pass the job to Intel's IPP, whose positions are not rounded to float32.
// Bytes cannot tell, so they keep one rule for every layout.
bool opencv_uses_ipp(const ScaleSpec& spec) {
  const Tensor& input = spec.input;
  const int64_t shortest = std::min(input.size[kHeight], input.size[kWidth]);
  if (size_of(input.dtype) == 1 || input.inner == 2 || input.inner > 4 || shortest < 2) return false;
  if (spec.method != Method::cubic) return spec.method == Method::linear;
  return input.dtype != DType::f64 && (shortest >= 4 || spec.factor);
}

AxisTaps opencv_taps(const ScaleSpec& spec, const ScaleOptions& options, int index,
                     const PerAxis<ScaleAxis>& axes) {
  const ScaleAxis& axis = axes[index];
  const auto keeps_size = [&](int other) { return axes[other].size == axes[other].outputs; };
  const double zoom = keeps_size(kHeight) && keeps_size(kWidth) ? 1 : opencv_zoom(axis), step = 1 / zoom;
  if (options.method == Method::nearest) {
    if (options.sampling == Sampling::center) return stepping_nearest(axis, 0, axis.step());
    return on_grid(picked_taps(axis, jitter_of<double>(axis), {0, step}), Sampling::top_left, step);
  }
  if (options.method != Method::area) {
    const bool rounds = !opencv_uses_ipp(spec);
    const RoundedPositions positions{0, step, 0.5, 0.5, false, rounds};
    const Filter filter(options.method, options.cubic_a, 1, 4);
    return on_grid(interpolating_taps(axis, filter, options.border,
                                      rounds ? jitter_of<float>(axis) : jitter_of<double>(axis), positions),
                   Sampling::center, step);
  }
  if (opencv_zoom(axes[kHeight]) <= 1 && opencv_zoom(axes[kWidth]) <= 1)
    return opencv_shrinking_area(axis, step, size_of(spec.input.dtype) > 1);
  // As soon as one axis grows, both blend two neighbours.
  RoundedPositions positions{0, step};
  positions.zoom = zoom;
  return interpolating_taps(axis, Filter(Method::linear, 0, 1), Border::replicate, 1, positions);
}

// The Arm Compute Library ----------------------------------------------------------------------------

ScaleOptions acl_options(const ScaleSpec& spec) {
  const Limits limits{spec};
  const Border border = spec.border ? (*spec.border)[kWidth] : Border::replicate;
  limits.refuse_if(spec.border && (*spec.border)[kHeight] != border, "a border for each axis");
  limits.no_volumes();
  limits.refuse_if(spec.method != Method::nearest && spec.method != Method::linear, "method=\"",
                   name_of(spec.method), "\", only \"nearest\" and \"linear\"");
  limits.refuse_if(border != Border::replicate && border != Border::constant,
                   "that border, only \"replicate\" and \"constant\"");
  return limits.settle(false, Sampling::center, 0, border);
}

AxisTaps acl_taps(const ScaleSpec&, const ScaleOptions& options, int index, const PerAxis<ScaleAxis>& axes) {
  const ScaleAxis& axis = axes[index];
  const bool aligned = options.sampling == Sampling::align_corners && axis.outputs > 1;
  const float step = float(axis.size - aligned) / float(axis.outputs - aligned);
  const float offset = options.sampling == Sampling::center ? 0.5f : 0;
  const bool is_linear = options.method == Method::linear;
  const RoundedPositions positions{0, step, offset, is_linear ? offset : 0, true, true};
  return on_grid(is_linear ? interpolating_taps(axis, Filter(Method::linear, 0, 1), options.border,
                                                jitter_of<float>(axis), positions)
                           : picked_taps(axis, jitter_of<float>(axis), positions, aligned),
                 options.sampling, double(axis.size - aligned) / double(axis.outputs - aligned));
}

}  // namespace

const ScaleRules kPillowRules = {pillow_options, rounded_size, pillow_taps};
const ScaleRules kTorchRules = {torch_options, truncated_size, torch_taps, false};
const ScaleRules kOpenCvRules = {opencv_options, half_even_size, opencv_taps, false, false};
const ScaleRules kAclRules = {acl_options, rounded_size, acl_taps, false, false};

}  // namespace pyacl
