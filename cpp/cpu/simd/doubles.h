// Narrower types in and out of double lanes.
#pragma once

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET {

// kLanes<double> elements, as float for a float type, or as the int32 with an integer's bits, zero-extended.
template <class T>
PYACL_INLINE auto load_half_vector(const T* source) {
  constexpr int lanes = kLanes<double>;
  using Result = Vec<std::conditional_t<std::is_integral_v<T>, int32_t, float>, lanes>;
  if constexpr (sizeof(T) == 4) {
    return load_as<Result>(source);
  } else if constexpr (std::is_same_v<T, Half>) {
    Vec<uint32_t, lanes> pairs{};
    std::memcpy(&pairs, source, lanes * sizeof(T));
    const Vec<float> values = load_float(reinterpret_cast<const Half*>(&pairs));
    return load_as<Result>(&values);
  } else {
    const auto bits = convert<uint32_t>(load_as<Vec<uint16_t, lanes>>(source));
    return Result(std::is_integral_v<T> ? bits : bits << 16);
  }
}

// Stores kLanes<double> elements: floats rounded from float32, or the low bits of int32 lanes.
template <class T, class V>
PYACL_INLINE void store_half_vector(T* target, V v) {
  if constexpr (sizeof(T) == 4) {
    store(target, v);
  } else if constexpr (std::is_integral_v<T>) {
    store(target, convert<T>(v));
  } else {
    Vec<float> values{};
    store(&values, v);
    T items[kLanes<float>];
    store_float(items, values);
    std::memcpy(target, items, kLanes<double> * sizeof(T));
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
