// Dense arrays for the fuzzer. Each is allocated to the byte, so that AddressSanitizer sees any overrun.
#pragma once

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "core/convert.h"
#include "plan/plan.h"

namespace pyacl::fuzz {

// No finite float in a random array is larger.
constexpr double kLargestFloat = 100;

struct Array {
  Tensor tensor;
  std::vector<std::byte> bytes;

  explicit Array(const Tensor& tensor) : tensor(tensor), bytes(tensor.bytes(), std::byte{0x5a}) {}

  View view() const { return View::dense(bytes.data(), tensor); }

  Element at(int64_t index) const {
    Element element;
    std::memcpy(&element.bits, &bytes[index * size_of(tensor.dtype)], size_of(tensor.dtype));
    return element;
  }

  void set(int64_t index, Element element) {
    std::memcpy(&bytes[index * size_of(tensor.dtype)], &element.bits, size_of(tensor.dtype));
  }
};

// With `coarse`, there are few values, so they tie; for floats, they include NaN and the infinities.
inline Element random_element(DType dtype, std::minstd_rand& random, bool coarse) {
  const uint64_t bits = uint64_t{random()} << 42 ^ uint64_t { random() } << 21 ^ random();
  if (dtype == DType::boolean) return {bits & 1};
  return with_type(dtype, [&](auto tag) {
    using T = typename decltype(tag)::type;
    if constexpr (std::is_integral_v<T>) {
      constexpr T extremes[] = {std::numeric_limits<T>::min(), std::numeric_limits<T>::max(), T(1)};
      return Element::of(coarse ? extremes[bits % 3] : T(bits));
    } else {
      constexpr float specials[] = {NAN, INFINITY, -INFINITY};
      if (!coarse) return Element::of(T(float(kLargestFloat * (double(bits % 65537) / 32768 - 1))));
      return Element::of(T(bits % 128 < 3 ? specials[bits % 128] : float(bits % 3)));
    }
  });
}

inline Array random_array(const Tensor& tensor, uint32_t seed) {
  Array array(tensor);
  std::minstd_rand random(seed + 1);
  for (int64_t i = 0; i < tensor.elements(); ++i)
    array.set(i, random_element(tensor.dtype, random, seed % 4 == 0));
  return array;
}

// Shifts integers down until they have so many bits.
inline void keep_top_bits(Array& array, int bits) {
  const DType dtype = array.tensor.dtype;
  for (int64_t i = 0; i < array.tensor.elements(); ++i) {
    const double kept = std::floor(std::ldexp(array.at(i).as_double(dtype), bits - 8 * size_of(dtype)));
    array.set(i, converted(kept, dtype));
  }
}

// The listed ranges of each axis, joined in order.
inline Array gather(const Array& whole, const PerAxis<std::vector<Range>>& ranges) {
  Tensor tensor = whole.tensor;
  PerAxis<std::vector<int64_t>> kept;
  for (int axis = 0; axis < 3; ++axis) {
    for (const Range range : ranges[axis])
      for (int64_t i = range.begin; i < range.end; ++i) kept[axis].push_back(i);
    tensor.size[axis] = int64_t(kept[axis].size());
  }
  Array part(tensor);
  const int64_t pixel = tensor.inner * size_of(tensor.dtype);
  std::byte* next = part.bytes.data();
  for (int64_t outer = 0; outer < tensor.outer; ++outer)
    for (const int64_t d : kept[kDepth])
      for (const int64_t h : kept[kHeight])
        for (const int64_t w : kept[kWidth])
          next = std::copy_n(whole.view().row<std::byte>(outer, d, h) + w * pixel, pixel, next);
  return part;
}

// The array whose spatial axis i is order[i] of `array`.
inline Array transposed(const Array& array, const PerAxis<int>& order) {
  Tensor tensor = array.tensor;
  tensor.size = reordered(tensor.size, order);
  Array result(tensor);
  const View view = array.view();
  const int64_t pixel = tensor.inner * size_of(tensor.dtype);
  const auto steps = reordered<int64_t>({view.depth_stride, view.row_stride, pixel}, order);
  std::byte* next = result.bytes.data();
  for (int64_t outer = 0; outer < tensor.outer; ++outer)
    for (int64_t d = 0; d < tensor.size[kDepth]; ++d)
      for (int64_t h = 0; h < tensor.size[kHeight]; ++h)
        for (int64_t w = 0; w < tensor.size[kWidth]; ++w)
          next = std::copy_n(view.row<std::byte>(outer, 0, 0) + d * steps[0] + h * steps[1] + w * steps[2],
                             pixel, next);
  return result;
}

// How far two results may differ if each keeps the promised accuracy.
inline double tolerance(DType dtype) {
  switch (dtype) {
    case DType::f16: return 0x1p-9 * 4 * kLargestFloat;
    case DType::bf16: return 0x1p-6 * 4 * kLargestFloat;
    case DType::f32: return 2e-5 * kLargestFloat;
    case DType::f64: return 2e-13 * kLargestFloat;
    default: return size_of(dtype) == 8 ? 2e-13 * 0x1p64 : size_of(dtype) == 1 ? 0 : 1;
  }
}

// How many times that: none, one, or for a sum of floats one a tap.
using Slack = double;
constexpr Slack kExact = 0, kOneTolerance = 1;

// The first position at which the arrays differ by more than they may, or -1.
inline int64_t first_difference(const Array& a, const Array& b, Slack slack) {
  const DType dtype = a.tensor.dtype;
  if (a.bytes == b.bytes) return -1;
  for (int64_t i = 0; i < a.tensor.elements(); ++i) {
    if (a.at(i).bits == b.at(i).bits) continue;
    const double x = a.at(i).as_double(dtype), y = b.at(i).as_double(dtype);
    const bool alike = slack == kExact ? is_float(dtype) && (x == y || (std::isnan(x) && std::isnan(y)))
                                       : std::fabs(x - y) <= slack * tolerance(dtype) ||
                                             !(std::isfinite(x) || std::isfinite(y));
    if (!alike) return i;
  }
  return -1;
}

}  // namespace pyacl::fuzz
