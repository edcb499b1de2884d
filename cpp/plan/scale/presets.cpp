// The arithmetic of the libraries that `like` names. Each float here is a float32 there.
#include <algorithm>
#include <cmath>
#include <utility>

#include "plan/scale/rules.h"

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
    refuse_if(filters && spec.border.value_or(border) != border, "that border here, only \"",
              border == Border::exclude ? "exclude" : "replicate", "\"");
    return {spec.method, antialias, spec.sampling.value_or(sampling), cubic_a,
            filters ? border : Border::exclude};
  }
};

AxisTaps on_grid(AxisTaps taps, Sampling sampling, double step, double start = 0) {
  taps.grid = sampling == Sampling::center ? SampleGrid::centred(start, step) : SampleGrid{start, step};
  return taps;
}

// The taps of `filter` at its own width, around `position(output)`.
template <class Position>
AxisTaps interpolating_taps(const ScaleAxis& axis, const Filter& filter, Border border, Position position) {
  const int64_t side = int64_t(filter.radius());
  return weighted_taps(axis.size, axis.outputs, 2 * double(side), border, [&](int64_t i, auto& weights) {
    const double at = position(i), whole = std::floor(at);
    weights.resize(2 * side);
    for (int64_t k = 0; k < 2 * side; ++k) weights[k] = double(k + 1 - side) - (at - whole);
    filter.weigh(weights);
    return int64_t(whole) + 1 - side;
  });
}

// Pillow's convolution, which torch's antialiasing repeats in `Real`. Area is a box filter.
template <class Real>
AxisTaps convolution_taps(const ScaleAxis& axis, const ScaleOptions& options, Real start, Real step) {
  const Real widening = std::max<Real>(step, 1), spacing = 1 / widening;
  const bool is_box = options.method == Method::area;
  const Filter filter(options.method, options.cubic_a, spacing);
  const Real support = Real(is_box ? 0.5 : filter.radius()) * widening;
  const auto rule = [&](int64_t i, std::vector<double>& weights) {
    const Real centre = Real(start + (double(i) + 0.5) * step);
    const int64_t first = int64_t(std::floor(centre - support + 0.5)), stop = int64_t(centre + support + 0.5);
    weights.resize(std::max<int64_t>(0, stop - first));
    for (int64_t k = 0; k < stop - first; ++k) weights[k] = (Real(first + k) - centre + 0.5) * spacing;
    if (is_box) {
      for (double& x : weights) x = x > -0.5 && x <= 0.5;
    } else {
      filter.weigh(weights);
    }
    return first;
  };
  // The ends are rounded in `Real`, each by up to an ulp of the axis.
  const double reach = 2 * double(support) + 2 + 2 * double(axis.size) * std::numeric_limits<Real>::epsilon();
  AxisTaps taps = weighted_taps(axis.size, axis.outputs, reach, Border::exclude, rule);
  return is_box ? taps : on_grid(std::move(taps), Sampling::center, step, start);
}

// The pixels under the outputs' centres, by a running sum with all its rounding errors.
AxisTaps stepping_nearest(const ScaleAxis& axis, double start, double step) {
  double next = start + step * 0.5;
  const auto pick = [&](int64_t) { return int64_t(std::exchange(next, next + step)); };
  return on_grid(nearest_taps(axis.size, axis.outputs, pick), Sampling::center, step, start);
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
  const auto pick = [&](int64_t i) { return int64_t(step * (double(i) + 0.5) + start); };
  return on_grid(nearest_taps(axis.size, axis.outputs, pick), Sampling::center, step, start);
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
  const auto position_of = [&](int64_t i) {
    const Real position = options.sampling == Sampling::align_corners
                              ? step * Real(i)
                              : std::fma(step, Real(i) + Real(0.5), Real(-0.5));
    const Real whole = std::floor(float(position));
    return floors_in_float32 ? std::clamp(position, whole, whole + 1) : position;
  };
  return on_grid(
      interpolating_taps(axis, Filter(options.method, options.cubic_a, 1), options.border, position_of),
      options.sampling, torch_step<double>(axis, options.sampling));
}

// Small results have a kernel of their own, which knows a kept or doubled size whatever the factor.
template <class Real>
AxisTaps torch_nearest(Sampling sampling, ScaleAxis axis, bool is_small) {
  const bool centred = sampling == Sampling::center;
  if (is_small && !centred && (axis.outputs == axis.size || axis.outputs == 2 * axis.size)) axis.factor = 0;
  const Real step = torch_step<Real>(axis, sampling);
  const auto pick = [&](int64_t i) {
    if (centred && !is_small) return int64_t(float(std::fma(step, Real(i) + Real(0.5), Real(-0.5)) + 0.5));
    return int64_t(float((double(i) + 0.5 * centred) * step));
  };
  return on_grid(nearest_taps(axis.size, axis.outputs, pick), sampling, torch_step<double>(axis, sampling));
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
    const double reach = double(size / outputs + 2);
    return weighted_taps(size, outputs, reach, Border::exclude, [&](int64_t i, auto& weights) {
      weights.assign(ceil_div((i + 1) * size, outputs) - i * size / outputs, 1);
      return i * size / outputs;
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

// A true area mean, less slivers under a thousandth of a pixel. Their weight is lost, which a byte's
// rounding hides; there, weights still sum to 1 as fixed point needs.
AxisTaps opencv_shrinking_area(const ScaleAxis& axis, double step, bool loses_slivers) {
  std::vector<double> kept;
  const auto rule = [&](int64_t i, std::vector<double>& weights) {
    const double from = double(i) * step, to = std::min(from + step, double(axis.size));
    const int64_t first = int64_t(from);
    weights.resize(std::max<int64_t>(0, int64_t(std::ceil(to)) - first));
    double lost = 0;
    for (int64_t k = 0; k < int64_t(weights.size()); ++k) {
      weights[k] = std::min(to, double(first + k + 1)) - std::max(from, double(first + k));
      if (weights[k] <= 1e-3) lost += std::exchange(weights[k], 0);
    }
    kept.push_back(loses_slivers && lost > 0 ? 1 - lost / (to - from) : 1);
    return first;
  };
  AxisTaps taps = weighted_taps(axis.size, axis.outputs, step + 3, Border::exclude, rule);
  for (size_t k = 0; k < taps.weights.size(); ++k) taps.weights[k] *= kept[k / taps.width];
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
    const auto pick = [&](int64_t i) { return int64_t(double(i) * step); };
    return on_grid(nearest_taps(axis.size, axis.outputs, pick), Sampling::top_left, step);
  }
  if (options.method != Method::area) {
    const bool rounds = !opencv_uses_ipp(spec);
    const auto position_of = [&](int64_t i) {
      const double position = (double(i) + 0.5) * step - 0.5;
      return rounds ? float(position) : position;
    };
    const Filter filter(options.method, options.cubic_a, 1, 4);
    return on_grid(interpolating_taps(axis, filter, options.border, position_of), Sampling::center, step);
  }
  if (opencv_zoom(axes[kHeight]) <= 1 && opencv_zoom(axes[kWidth]) <= 1)
    return opencv_shrinking_area(axis, step, size_of(spec.input.dtype) > 1);
  // As soon as one axis grows, both blend two neighbours.
  return interpolating_taps(axis, Filter(Method::linear, 0, 1), Border::replicate, [&](int64_t i) {
    const double left = std::floor(double(i) * step);
    const float share = float(double(i + 1) - (left + 1) * zoom);
    return left + (share <= 0 ? 0 : share - std::floor(share));
  });
}

// The Arm Compute Library ----------------------------------------------------------------------------

ScaleOptions acl_options(const ScaleSpec& spec) {
  const Limits limits{spec};
  const Border border = spec.border.value_or(Border::replicate);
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
  const auto position_of = [&](int64_t i) { return std::fma(float(i) + offset, step, -offset); };
  const auto pick = [&](int64_t i) {
    const float position = (float(i) + offset) * step;
    return int64_t(aligned ? std::round(position) : position);
  };
  return on_grid(options.method == Method::linear
                     ? interpolating_taps(axis, Filter(Method::linear, 0, 1), options.border, position_of)
                     : nearest_taps(axis.size, axis.outputs, pick),
                 options.sampling, double(axis.size - aligned) / double(axis.outputs - aligned));
}

}  // namespace

const ScaleRules kPillowRules = {pillow_options, rounded_size, pillow_taps};
const ScaleRules kTorchRules = {torch_options, truncated_size, torch_taps, false};
const ScaleRules kOpenCvRules = {opencv_options, half_even_size, opencv_taps, false, false};
const ScaleRules kAclRules = {acl_options, rounded_size, acl_taps, false, false};

}  // namespace pyacl
