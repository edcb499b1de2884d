// Max and min. Each maps elements to keys whose maximum is the one wanted, and back.
#pragma once

#include "cpu/pool/loops/joins.h"
#include "cpu/pool/reduction.h"

namespace pyacl::cpu::PYACL_TARGET {

// The commonest case needs no keys.
template <class T, class JoinType = Maximum<T>>
struct PlainMaximum {
  using Item = T;
  using Join = JoinType;

  explicit PlainMaximum(const pool::Constants&) {}

  PYACL_INLINE Vec<T> read(const T* items) const { return load(items); }
  PYACL_INLINE void finish(T* items, Vec<T> total, Vec<T>, Vec<T>) const { store(items, total); }
};

// Flipping bits turns signed into unsigned and min into max; for floats it negates.
template <class T>
struct FlippedExtremum {
  using Item = T;
  using Join = Maximum<T>;
  using Bits = SignedOfSize<sizeof(T)>;
  Vec<Bits> flip;

  explicit FlippedExtremum(const pool::Constants& constants) : flip(splat(Bits(constants.flip))) {}

  PYACL_INLINE Vec<T> key(Vec<T> items) const { return as<T>(as<Bits>(items) ^ flip); }
  PYACL_INLINE Vec<T> read(const T* items) const { return key(load(items)); }
  PYACL_INLINE void finish(T* items, Vec<T> total, Vec<T>, Vec<T>) const { store(items, key(total)); }
};

// Floats of any format as integers, with every NaN on top. Negative ones have their magnitude
// inverted, and then all move down by the number of negative NaNs, which wrap around:
//
//   -NaN -inf .. -0 +0 .. +inf +NaN   ->   -inf .. -0 +0 .. +inf +NaN -NaN
//
// With no magnitude and no NaNs, this serves wide integers too.
template <class T>
struct OrderedExtremum {
  using Item = T;
  using Join = Maximum<T>;
  using Unsigned = std::make_unsigned_t<T>;
  Vec<T> flip, magnitude;
  Vec<Unsigned> negative_nan;

  explicit OrderedExtremum(const pool::Constants& constants)
      : flip(splat(T(constants.flip))),
        magnitude(splat(T(constants.magnitude))),
        negative_nan(splat(Unsigned(constants.negative_nan))) {}

  PYACL_INLINE Vec<T> order(Vec<T> bits) const { return bits ^ ((bits < 0) & magnitude); }

  PYACL_INLINE Vec<T> read(const T* items) const {
    return as<T>(as<Unsigned>(order(load(items) ^ flip)) - negative_nan);
  }

  PYACL_INLINE Vec<T> element_of(Vec<T> key) const {
    return order(as<T>(as<Unsigned>(key) + negative_nan)) ^ flip;
  }
  PYACL_INLINE void finish(T* items, Vec<T> total, Vec<T>, Vec<T>) const { store(items, element_of(total)); }
};

// The marker gets the lowest key, and the keys below it move up to make room.
template <class T>
struct NodataInteger {
  using Item = T;
  using Join = Maximum<T>;
  Vec<T> flip, missing;

  explicit NodataInteger(const pool::Constants& constants)
      : flip(splat(T(constants.flip))), missing(splat(T(constants.marker ^ constants.flip))) {}

  PYACL_INLINE Vec<T> read(const T* items) const {
    const Vec<T> key = load(items) ^ flip;
    return key == missing ? splat(Join::kNeutral) : key - (key < missing);
  }

  PYACL_INLINE void finish(T* items, Vec<T> total, Vec<T>, Vec<T>) const {
    using Unsigned = std::make_unsigned_t<T>;
    const Vec<T> key = as<T>(as<Unsigned>(total) + as<Unsigned>(total <= missing));
    store(items, (total == Join::kNeutral ? missing : key) ^ flip);
  }
};

// Missing floats become the lowest, -inf. An infinity that is present raises the flag of an invalid
// operation.
template <bool MissesNan>
struct NodataFinite : FlippedExtremum<float> {
  using V = Vec<float>;
  V marker;

  explicit NodataFinite(const pool::Constants& constants)
      : FlippedExtremum(constants), marker(splat(Element{constants.marker}.as<float>())) {}

  PYACL_INLINE V read(const float* items) const {
    const V values = load(items), keys = key(values);
    return (MissesNan ? values == values : values != marker) ? fma(keys, V{}, keys) : splat(Join::kNeutral);
  }

  PYACL_INLINE void finish(float* items, V total, V, V) const {
    store(items, total == Join::kNeutral ? marker : key(total));
  }
};

// NodataInteger for floats, whose marker may stand for several keys.
template <class T>
struct NodataExtremum : OrderedExtremum<T> {
  using Unsigned = std::make_unsigned_t<T>;
  Vec<T> first_missing, last_missing, marker;

  explicit NodataExtremum(const pool::Constants& constants)
      : OrderedExtremum<T>(constants),
        first_missing(splat(T(constants.first_missing))),
        last_missing(splat(T(constants.last_missing))),
        marker(splat(T(constants.marker))) {}

  PYACL_INLINE Vec<T> read(const T* items) const {
    const Vec<T> key = OrderedExtremum<T>::read(items), is_below = key < first_missing;
    return mask_select(Vec<T>(is_below | (key > last_missing)), key - is_below, splat(Maximum<T>::kNeutral));
  }

  PYACL_INLINE void finish(T* items, Vec<T> total, Vec<T>, Vec<T>) const {
    const Vec<T> key = as<T>(as<Unsigned>(total) + as<Unsigned>(total <= first_missing));
    store(items, total == Maximum<T>::kNeutral ? marker : this->element_of(key));
  }
};

}  // namespace pyacl::cpu::PYACL_TARGET
