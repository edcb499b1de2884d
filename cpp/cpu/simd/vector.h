// The part of the SIMD layer that every instruction set shares. Vectors are the compiler's own, so
// they have operators, `mask ? a : b` and `v[lane]`. Include simd.h, not this.
#pragma once

#include <cassert>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "core/half.h"
#include "cpu/common/lines.h"

// PYACL_INLINED is for lambdas: `[&](int i) PYACL_INLINED { ... }`. Sanitizers build far sooner without.
#ifdef PYACL_SANITIZED
#define PYACL_INLINED
#else
#define PYACL_INLINED __attribute__((always_inline))
#endif
#define PYACL_INLINE inline PYACL_INLINED
#define PYACL_NOINLINE __attribute__((noinline))
// Before a loop of a few fixed steps, so that its arrays stay in registers.
#define PYACL_UNROLL _Pragma("GCC unroll 16")
// Before a loop that the compiler should vectorise without checking whether its arrays overlap.
#ifdef __clang__
#define PYACL_INDEPENDENT
#else
#define PYACL_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace pyacl::cpu::PYACL_TARGET {

#if defined(PYACL_TARGET_AVX512)
constexpr int kVectorBytes = 64;
#elif defined(PYACL_TARGET_AVX2)
constexpr int kVectorBytes = 32;
#elif defined(PYACL_TARGET_NEON)
constexpr int kVectorBytes = 16;
#endif

// For choices that depend on the cores, not on the width of a vector. Most Arm cores run out of instructions
// where x86 waits for memory.
#ifdef PYACL_TARGET_NEON
constexpr bool kIsNeon = true;
#else
constexpr bool kIsNeon = false;
#endif

// Dot products of bytes, and float16 arithmetic.
#ifdef PYACL_TARGET_NEON82
constexpr bool kIsArmv82 = true;
#else
constexpr bool kIsArmv82 = false;
#endif

// A group is 16 bytes of a vector, which cheap shuffles stay within.
constexpr int kGroupBytes = 16, kGroups = kVectorBytes / kGroupBytes;

template <class T>
constexpr int kLanes = kVectorBytes / int{sizeof(T)};

template <class T, int Lanes>
struct VectorType {
  typedef T type __attribute__((vector_size(sizeof(T) * Lanes)));
};

template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorType<T, Lanes>::type;

template <class V>
using Lane = std::remove_cv_t<std::remove_reference_t<decltype(std::declval<V>()[0])>>;

template <class V>
constexpr int kLanesOf = int{sizeof(V) / sizeof(Lane<V>)};

template <int Bytes>
using SignedOfSize = std::conditional_t<
    Bytes == 1, int8_t,
    std::conditional_t<Bytes == 2, int16_t, std::conditional_t<Bytes == 4, int32_t, int64_t>>>;

using Bytes16 = Vec<uint8_t, 16>;

// The same bits, as lanes of another type.
template <class T, class V>
PYACL_INLINE Vec<T, sizeof(V) / sizeof(T)> as(V v) {
  return (Vec<T, sizeof(V) / sizeof(T)>)v;
}

// The same values, as lanes of another type. Between sizes, see load_wide and store_narrow instead.
template <class T, class V>
PYACL_INLINE Vec<T, kLanesOf<V>> convert(V v) {
  return __builtin_convertvector(v, Vec<T, kLanesOf<V>>);
}

template <class V>
PYACL_INLINE V load_as(const void* source) {
  V v;
  std::memcpy(&v, source, sizeof v);
  return v;
}

template <class T>
PYACL_INLINE Vec<T> load(const T* source) {
  return load_as<Vec<T>>(source);
}

template <class V>
PYACL_INLINE void store(void* target, V v) {
  std::memcpy(target, &v, sizeof v);
}

template <class T, int Lanes = kLanes<T>>
PYACL_INLINE Vec<T, Lanes> splat(T value) {
  return value - Vec<T, Lanes>{};
}

template <class T, int... I>
constexpr auto iota(std::integer_sequence<int, I...>) {
  return Vec<T, sizeof...(I)>{T(I)...};
}

// 0, 1, 2, ...
template <class T, int Lanes = kLanes<T>>
constexpr Vec<T, Lanes> iota() {
  return iota<T>(std::make_integer_sequence<int, Lanes>{});
}

// For integers. Floats have overloads, whose result for a NaN depends on the instruction set.
template <class V>
PYACL_INLINE V max(V a, V b) {
  return a > b ? a : b;
}
template <class V>
PYACL_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

template <int (*Pick)(int lane, int lanes), class V, int... I>
PYACL_INLINE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, Pick(I, sizeof...(I))...);
#else
  using Index = SignedOfSize<sizeof(Lane<V>)>;
  constexpr Vec<Index, sizeof...(I)> picks{Index(Pick(I, sizeof...(I)))...};
  return __builtin_shuffle(a, b, picks);
#endif
}

// A fixed shuffle: each lane takes lane Pick(lane, lanes) of `a` followed by `b`.
template <int (*Pick)(int lane, int lanes), class V>
PYACL_INLINE V shuffle(V a, V b) {
  return shuffle<Pick>(a, b, std::make_integer_sequence<int, kLanesOf<V>>{});
}

// Copies fewer than 2 * Bytes bytes, as two moves that overlap.
template <int Bytes = kVectorBytes>
PYACL_INLINE void copy_few(void* target, const void* source, int64_t bytes) {
  if (bytes >= Bytes) {
    std::memcpy(target, source, Bytes);
    std::memcpy(static_cast<char*>(target) + bytes - Bytes, static_cast<const char*>(source) + bytes - Bytes,
                Bytes);
  } else if constexpr (Bytes > 1) {
    copy_few<Bytes / 2>(target, source, bytes);
  }
}

// Makes NEON's loads address by constants from `pointer`, and so pair up. GCC would keep a register for each.
template <class T>
PYACL_INLINE T* in_register(T* pointer) {
#ifdef PYACL_TARGET_NEON
  asm("" : "+r"(pointer));
#endif
  return pointer;
}

// Makes GCC load from `pointer` anew, where it would copy the registers that an earlier load filled.
template <class T>
PYACL_INLINE T* reloading(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

// Keeps two vectors in NEON's registers. GCC would copy them through pairs of general ones.
template <class V>
PYACL_INLINE void keep_as_vectors([[maybe_unused]] V& a, [[maybe_unused]] V& b) {
#ifdef PYACL_TARGET_NEON
  asm("" : "+w"(a), "+w"(b));
#endif
}

// Makes GCC keep `v` in a register. On x86 it would load it anew for each use.
template <class V>
PYACL_INLINE V loaded_once(V v) {
#ifdef PYACL_TARGET_X86
  asm("" : "+v"(v));
#endif
  return v;
}

// For lines that are needed some rows later. On x86 they wait in the second cache.
PYACL_INLINE void prefetch(const void* base, int64_t bytes = 0) {
  __builtin_prefetch(moved_by(base, bytes), 0, kIsNeon ? 3 : 2);
}

// For lines that are about to be needed.
PYACL_INLINE void prefetch_nearest(const void* base, int64_t bytes) {
  __builtin_prefetch(moved_by(base, bytes), 0, 3);
}

template <int Bytes, auto Prefetch = prefetch>
PYACL_INLINE void prefetch_span(const void* base, int64_t offset) {
  PYACL_UNROLL
  for (int line = 0; line < Bytes; line += 64) Prefetch(base, offset + line);
}

}  // namespace pyacl::cpu::PYACL_TARGET
