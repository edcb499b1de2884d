// The element types, and the way from one named at run time to a C++ type.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/half.h"

namespace pyacl {

enum class DType : uint8_t { boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64 };

template <class T>
struct Tag {
  using type = T;
};

// Calls `body(Tag<T>{})` with the type that stores `dtype`. A bool is stored as a byte.
template <class Body>
constexpr auto with_type(DType dtype, Body&& body) {
  switch (dtype) {
    case DType::boolean:
    case DType::u8: return body(Tag<uint8_t>{});
    case DType::i8: return body(Tag<int8_t>{});
    case DType::u16: return body(Tag<uint16_t>{});
    case DType::i16: return body(Tag<int16_t>{});
    case DType::u32: return body(Tag<uint32_t>{});
    case DType::i32: return body(Tag<int32_t>{});
    case DType::u64: return body(Tag<uint64_t>{});
    case DType::i64: return body(Tag<int64_t>{});
    case DType::f16: return body(Tag<Half>{});
    case DType::bf16: return body(Tag<BFloat16>{});
    case DType::f32: return body(Tag<float>{});
    case DType::f64: break;
  }
  return body(Tag<double>{});
}

constexpr int size_of(DType dtype) {
  return with_type(dtype, [](auto tag) { return int{sizeof(typename decltype(tag)::type)}; });
}

// Calls `body(Tag<T>{})` with the unsigned integer of that size, for code that only moves bits.
template <class Body>
constexpr auto with_bits(int size, Body&& body) {
  switch (size) {
    case 1: return body(Tag<uint8_t>{});
    case 2: return body(Tag<uint16_t>{});
    case 4: return body(Tag<uint32_t>{});
    default: return body(Tag<uint64_t>{});
  }
}

template <class Body>
constexpr auto with_bits(DType dtype, Body&& body) {
  return with_bits(size_of(dtype), body);
}

constexpr bool is_float(DType dtype) { return dtype >= DType::f16; }

// Whether float32 holds each of its values.
constexpr bool fits_float32(DType dtype) { return size_of(dtype) <= 2 || dtype == DType::f32; }

constexpr bool is_signed_integer(DType dtype) {
  return dtype == DType::i8 || dtype == DType::i16 || dtype == DType::i32 || dtype == DType::i64;
}

constexpr uint64_t sign_bit(DType dtype) { return uint64_t{1} << (8 * size_of(dtype) - 1); }

// Flipping these bits of an integer gives an unsigned one in the same order.
constexpr uint64_t unsigned_flip(DType dtype) { return is_signed_integer(dtype) ? sign_bit(dtype) : 0; }

// The bits of a float dtype's +inf.
constexpr uint64_t infinity_bits(DType dtype) {
  return dtype == DType::f16    ? Half::kInfinity
         : dtype == DType::bf16 ? BFloat16::kInfinity
         : dtype == DType::f32  ? 0x7f800000
                                : 0x7ff0000000000000;
}

// The name within kernel names: "u8".
constexpr const char* short_name(DType dtype) {
  constexpr const char* names[] = {"bool", "u8",  "i8",  "u16",  "i16", "u32", "i32",
                                   "u64",  "i64", "f16", "bf16", "f32", "f64"};
  return names[static_cast<int>(dtype)];
}

// NumPy's name, for messages: "uint8".
constexpr const char* numpy_name(DType dtype) {
  constexpr const char* names[] = {"bool",   "uint8", "int8",    "uint16",   "int16",   "uint32", "int32",
                                   "uint64", "int64", "float16", "bfloat16", "float32", "float64"};
  return names[static_cast<int>(dtype)];
}

// One element of some dtype, such as a border's value: its bytes, in the low end of `bits`.
struct Element {
  uint64_t bits = 0;

  template <class T>
  static Element of(T value) {
    Element element;
    std::memcpy(&element.bits, &value, sizeof value);
    return element;
  }

  template <class T>
  T as() const {
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
    return value;
  }

  double as_double(DType dtype) const {
    return with_type(dtype, [this](auto tag) { return double(as<typename decltype(tag)::type>()); });
  }
};

}  // namespace pyacl
