// Elements of any dtype into the lanes that a scale computes in, and back.
#pragma once

#include "core/tensor.h"
#include "cpu/simd/doubles.h"

namespace pyacl::cpu::PYACL_TARGET::real {

template <class Real>
constexpr DType kDTypeOf = sizeof(Real) == 4 ? DType::f32 : DType::f64;

// What elements of type T are computed in, unless the plan needs more.
template <class T>
using RealOf = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;

// A vector's worth of elements: `count` from `source`, which are too few to fill a vector of their RealOf,
// then zeros.
template <class T>
struct Padded {
  T elements[kLanes<T>];

  PYACL_INLINE Padded(const T* source, int64_t count) {
    const int64_t bytes = count * sizeof(T);
    if constexpr (kVectorBytes == 64 || (kVectorBytes == 32 && sizeof(T) > 2)) {
      store(elements, load_partial<Vec<uint8_t>>(source, bytes));
    } else {
      // Without masked loads. The chunks join in registers, as a load would stall on narrower stores.
      const auto* const first = reinterpret_cast<const std::byte*>(source);
      Vec<uint64_t> words{};
      if (bytes > 8) {
        words =
            Vec<uint64_t>{load_as<uint64_t>(first), load_as<uint64_t>(first + bytes - 8) >> 8 * (16 - bytes)};
      } else if (bytes >= 4) {
        words = Vec<uint64_t>{load_as<uint32_t>(first) | uint64_t{load_as<uint32_t>(first + bytes - 4)}
                                                             << 8 * (bytes - 4)};
      } else {
        words = Vec<uint64_t>{load_as<uint16_t>(first)};
      }
      store(elements, words);
    }
  }
};

template <class T, class Real = RealOf<T>>
PYACL_INLINE Vec<Real> load_real(const T* source) {
  if constexpr (std::is_same_v<T, Real>) {
    return load(source);
  } else if constexpr (sizeof(Real) == 4) {
    return load_float(source);
  } else if constexpr (sizeof(T) == 8) {
    return long_to_double<T>(load(source));
  } else if constexpr (std::is_same_v<T, uint32_t>) {
    return to_double(load_half_vector(source) ^ INT32_MIN) + 0x1p31;
  } else if constexpr (sizeof(T) == 2) {
    const Vec<float> floats = load_float(Padded(source, kLanes<double>).elements);
    return to_double(load_as<Vec<float, kLanes<double>>>(&floats));
  } else {
    return to_double(load_half_vector(source));
  }
}

template <class T, class V>
PYACL_INLINE void store_real(T* target, V v) {
  if constexpr (std::is_same_v<T, Lane<V>>) {
    store(target, v);
  } else if constexpr (sizeof(Lane<V>) == 4) {
    store_float(target, v);
  } else if constexpr (sizeof(T) == 8) {
    store(target, double_to_long<T>(v));
  } else if constexpr (std::is_integral_v<T>) {
    const Vec<int32_t> spread = double_to_even_lanes<T>(v), packed = every_second<0>(spread, spread);
    store_half_vector(target, load_as<Vec<int32_t, kLanes<double>>>(&packed));
  } else {
    store_half_vector(target, convert<float>(v));
  }
}

// Two vectors in a row. Integers narrow in fewer steps that way.
template <class T, class V>
PYACL_INLINE void store_reals(T* target, V first, V second) {
  if constexpr (std::is_integral_v<T> && sizeof(Lane<V>) == 4) {
    store(target, narrow<T>(round_to_int(first), round_to_int(second)));
  } else if constexpr (std::is_integral_v<T> && sizeof(T) == 4) {
    store(target, every_second<0>(double_to_even_lanes<T>(first), double_to_even_lanes<T>(second)));
  } else {
    store_real(target, first);
    store_real(target + kLanesOf<V>, second);
  }
}

// Moves whole vectors.
template <class Real>
struct Whole {
  template <class T>
  PYACL_INLINE Vec<Real> get(const T* source) const {
    return load_real<T, Real>(source);
  }

  template <class T>
  PYACL_INLINE void put(T* target, Vec<Real> v) const {
    store_real(target, v);
  }
};

// Moves the `length` elements of a line that is shorter than a vector.
template <class Real>
struct Short {
  int64_t length;

  template <class T>
  PYACL_INLINE Vec<Real> get(const T* source) const {
    return load_real<T, Real>(Padded(source, length).elements);
  }

  template <class T>
  PYACL_INLINE void put(T* target, Vec<Real> v) const {
    T padded[kLanes<Real>];
    store_real(padded, v);
    copy_few<sizeof padded / 2>(target, padded, length * sizeof(T));
  }
};

template <class T>
PYACL_INLINE T* moved(const void* pointer, int64_t bytes) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(const_cast<void*>(pointer)) + bytes);
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
