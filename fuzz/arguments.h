// Turns the fuzzer's bytes into the arguments of plans: mostly small and valid, sometimes absurd.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "array.h"
#include "core/convert.h"
#include "plan/pad.h"
#include "plan/pool.h"
#include "plan/preprocess.h"

namespace pyacl::fuzz {

// Calls `make`, and gives nothing if it refuses the arguments.
template <class Make>
auto unless_refused(const Make& make) -> std::optional<decltype(make())> {
  try {
    return make();
  } catch (const ValueError&) {
  } catch (const TypeError&) {
  } catch (const MemoryError&) {
  }
  return std::nullopt;
}

class Arguments {
 public:
  // Of arrays. Only small ones can be run.
  enum class Sizes { small, any };

  Arguments(const uint8_t* data, size_t size, Sizes sizes) : bytes_(data, size), sizes_(sizes) {}

  int64_t between(int64_t low, int64_t high) { return bytes_.ConsumeIntegralInRange(low, high); }
  bool one_in(int64_t chances) { return between(1, chances) == chances; }

  template <class Enum>
  Enum up_to(Enum last) {
    return Enum(between(0, int64_t(last)));
  }

  int64_t extent(int64_t low, int64_t high) {
    if (!one_in(64)) return between(low, high);
    return bytes_.PickValueInArray<int64_t>(
        {-1, 0, 257, 4001, 65537, 1 << 30, kMaxExtent, kMaxExtent + 1, INT64_MAX, INT64_MIN});
  }

  double real(double low, double high) {
    if (!one_in(64)) return low + (high - low) * double(between(0, 240)) / 240;
    return bytes_.PickValueInArray<double>({NAN, INFINITY, -INFINITY, -1, 1e300, 1e-300});
  }

  PerAxis<int64_t> extents(int rank, int64_t high) {
    return {rank == 3 ? extent(1, std::min<int64_t>(high, 6)) : 1,
            rank >= 2 ? extent(1, std::min<int64_t>(high, 40)) : 1, extent(1, high)};
  }

  // An array's spatial sizes. Under Sizes::any, each power of two is as likely a bound as any other.
  PerAxis<int64_t> sides(int rank) {
    if (sizes_ == Sizes::small) return extents(rank, 200);
    PerAxis<int64_t> found{1, 1, 1};
    for (int axis = 3 - rank; axis < 3; ++axis) found[axis] = between(1, 1 << between(0, 24 - 5 * rank));
    return found;
  }

  PerAxis<Margins> margins(int rank) {
    PerAxis<Margins> margins{};
    for (int axis = 3 - rank; axis < 3; ++axis) margins[axis] = {extent(0, 8), extent(0, 8)};
    return margins;
  }

  Tensor tensor(int rank) {
    return {up_to(DType::f64), between(1, sizes_ == Sizes::any && one_in(3) ? 1000 : 4), sides(rank),
            one_in(4) ? between(5, 140) : between(1, 4)};
  }

  Element element(DType dtype) {
    std::minstd_rand random(uint32_t(between(1, 255)));
    return random_element(dtype, random, false);
  }

  Quant quant(DType dtype) {
    if (dtype == DType::boolean || is_float(dtype) || size_of(dtype) > 2) return {};
    return {float(between(1, 32)) / 20, int32_t(element(dtype).as_double(dtype))};
  }

  PoolSpec pool(int rank) {
    PoolSpec spec;
    spec.input = tensor(rank);
    spec.mode = up_to(PoolMode::std);
    if (one_in(5)) {
      spec.bins = extents(rank, one_in(2) ? 1 : 20);
    } else {
      spec.kernel = extents(rank, one_in(4) ? 40 : 5);
      spec.stride = extents(rank, 4);
      if (one_in(4)) spec.dilation = extents(rank, 4);
      spec.padding = up_to(Padding::same_lower);
      if (spec.padding == Padding::valid && one_in(2)) spec.margins = margins(rank);
      spec.ceil_mode = spec.padding == Padding::valid && one_in(3);
      if (one_in(2)) spec.border = borders();
      for (int axis = 3 - rank; axis < 3; ++axis)
        if (one_in(12)) draw_far_windows(spec, axis);
      spec.border_value = element(spec.input.dtype);
    }
    spec.with_indices = one_in(5);
    spec.rounding = up_to(Rounding::half_up);
    draw_values(spec);
    return spec;
  }

  ScaleSpec scale(int rank) {
    ScaleSpec spec;
    spec.input = tensor(rank);
    spec.rank = rank;
    if (one_in(3)) {
      spec.factor = {real(0, 2), real(0, 4), real(0, 4)};
    } else {
      spec.size = sides(rank);
    }
    spec.method = up_to(Method::majority);
    if (one_in(3)) spec.antialias = one_in(2);
    if (one_in(3)) spec.sampling = up_to(Sampling::align_corners);
    if (one_in(3)) spec.like = up_to(Like::acl);
    if (one_in(3)) spec.border = borders();
    if (spec.method == Method::cubic && one_in(3)) spec.cubic_a = real(-1, 0);
    if (spec.border) spec.border_value = element(spec.input.dtype);
    if (one_in(4)) {
      spec.box.emplace();
      for (int axis = 0; axis < 3; ++axis) {
        const double size = double(spec.input.size[axis]), reach = one_in(3) ? real(0, 3 * size) : 0;
        const double start = real(-reach, size + reach);
        (*spec.box)[axis] = {start, real(start, size + reach)};
      }
    }
    draw_values(spec);
    return spec;
  }

  PadPlan planned_pad(int rank) {
    const Tensor input = tensor(rank);
    const PerAxis<Margins> added = margins(rank);
    const Border border = up_to(Border::wrap);
    return plan_pad(input, added, border, border == Border::constant ? element(input.dtype) : Element{});
  }

  PreprocessSpec preprocess() {
    PreprocessSpec spec;
    spec.framing = {extents(2, 100), up_to(Fit::letterbox), std::nullopt, std::nullopt, std::nullopt};
    if (spec.framing.fit == Fit::crop && one_in(2)) spec.framing.resize = between(1, 100);
    if (one_in(3)) spec.framing.like = up_to(Like::acl);
    spec.method = up_to(Method::area);
    spec.input_dtype = one_in(3) ? up_to(DType::f64) : DType::u8;
    spec.output_dtype = up_to(DType::f64);
    spec.channels = between(1, 5);
    spec.planar_output = one_in(2);
    spec.has_boxes = true;
    for (int64_t count = between(1, 4); count > 0; --count)
      spec.sources.push_back(between(0, spec.channels - 1));
    if (one_in(4)) return spec;
    spec.rescale = real(0, 1);
    spec.mean = {real(0, 100)};
    spec.std = {real(0, 4)};
    if (one_in(2)) spec.out_quant = quant(spec.output_dtype);
    return spec;
  }

  Region region(const Tensor& output) {
    Region region{output.outer, {}, output.inner};
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t begin = between(0, output.size[axis] - 1);
      region.ranges[axis] = {begin, between(begin + 1, output.size[axis])};
    }
    return region;
  }

 private:
  // A few windows that are nearly all padding or gaps. They are valid only if several extents are huge.
  void draw_far_windows(PoolSpec& spec, int axis) {
    const auto far = [&] { return bytes_.PickValueInArray<int64_t>({65537, 1 << 30, kMaxExtent}); };
    const bool has_gaps = one_in(2);
    (has_gaps ? spec.dilation : spec.kernel)[axis] = far();
    if (one_in(2)) spec.stride[axis] = far();
    const int64_t reach = (has_gaps ? spec.dilation[axis] : spec.kernel[axis] - 1);
    if (spec.padding == Padding::valid) spec.margins[axis] = {one_in(2) ? reach : 0, one_in(2) ? far() : 0};
  }

  PerAxis<Border> borders() {
    PerAxis<Border> found;
    found.fill(up_to(Border::wrap));
    if (one_in(3)) found[between(0, 2)] = up_to(Border::wrap);
    return found;
  }

  template <class Spec>
  void draw_values(Spec& spec) {
    if (one_in(3)) {
      if (one_in(2)) spec.dtype = up_to(DType::f64);
      const DType input = spec.input.dtype, output = spec.dtype.value_or(input);
      // Coarse arrays are full of these, and every dtype holds 1.
      const double marker = is_float(input) && is_float(output) && one_in(2) ? NAN : 1;
      if (one_in(2)) spec.nodata.emplace(converted(marker, input), input, converted(marker, output), output);
      if (spec.nodata && one_in(3)) spec.min_valid = one_in(2) ? MinValid::Given(between(0, 9)) : real(0, 1);
      return;
    }
    if (one_in(3)) spec.quant = quant(spec.input.dtype);
    spec.out_quant = one_in(4) ? quant(spec.input.dtype) : spec.quant;
  }

  FuzzedDataProvider bytes_;
  const Sizes sizes_;
};

}  // namespace pyacl::fuzz
