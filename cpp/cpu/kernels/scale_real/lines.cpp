#include "cpu/kernels/scale_real/lines.h"

#include <algorithm>

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Moves whole vectors.
struct Whole {
  template <class T>
  PYACL_INLINE Vec<RealOf<T>> get(const T* source) const {
    if constexpr (sizeof(T) == 2)
      return load_float(source);
    else
      return load(source);
  }

  template <class T>
  PYACL_INLINE void put(T* target, Vec<RealOf<T>> v) const {
    if constexpr (sizeof(T) == 2)
      store_float(target, v);
    else
      store(target, v);
  }
};

// Moves the `length` elements of a line that is shorter than a vector.
struct Short {
  int64_t length;

  template <class T>
  PYACL_INLINE Vec<RealOf<T>> get(const T* source) const {
    T padded[kLanes<T>];
    store(padded, load_partial<Vec<uint8_t>>(source, length * sizeof(T)));
    return Whole{}.get(padded);
  }

  template <class T>
  PYACL_INLINE void put(T* target, Vec<RealOf<T>> v) const {
    T padded[kLanes<RealOf<T>>];
    Whole{}.put(padded, v);
    copy_few<sizeof padded / 2>(target, padded, length * sizeof(T));
  }
};

// The taps of one output.
template <class From, class To>
struct Sum {
  using Real = RealOf<From>;
  static constexpr int kStep = kLanes<Real>;

  const int32_t* indices;
  const Real* weights;
  int64_t count, stride;
  Vec<Real> bias;

  PYACL_INLINE const From* line(const From* source, int64_t tap) const {
    return reinterpret_cast<const From*>(reinterpret_cast<const std::byte*>(source) + indices[tap] * stride);
  }

  template <int Vectors, class Access>
  PYACL_INLINE void add_chunk(const From* source, int64_t first, Vec<Real> start, Vec<Real>* sums,
                              Access access) const {
    PYACL_UNROLL
    for (int i = 0; i < Vectors; ++i) sums[i] = start;
    for (int64_t tap = first; tap < std::min<int64_t>(count, first + kChunkTaps); ++tap) {
      const From* values = line(source, tap);
      const Vec<Real> weight = splat(weights[tap]);
      PYACL_UNROLL
      for (int i = 0; i < Vectors; ++i) sums[i] = fma(access.get(values + i * kStep), weight, sums[i]);
    }
  }

  template <int Vectors, class Access = Whole>
  PYACL_INLINE void write(const From* source, To* target, Access access = {}) const {
    Vec<Real> sums[Vectors], chunk[Vectors];
    add_chunk<Vectors>(source, 0, bias, sums, access);
    for (int64_t first = kChunkTaps; __builtin_expect(first < count, false); first += kChunkTaps) {
      add_chunk<Vectors>(source, first, Vec<Real>{}, chunk, access);
      PYACL_UNROLL
      for (int i = 0; i < Vectors; ++i) sums[i] += chunk[i];
    }
    PYACL_UNROLL
    for (int i = 0; i < Vectors; ++i) access.put(target + i * kStep, sums[i]);
  }

  // A line ends with a vector that overlaps the one before.
  PYACL_INLINE void write_line(const From* source, To* target, int64_t length) const {
    if (length < kStep) return write<1>(source, target, Short{length});
    int64_t at = 0;
    for (; at + 4 * kStep <= length; at += 4 * kStep) write<4>(source + at, target + at);
    for (; at < length; at += kStep) {
      const int64_t from = std::min(at, length - kStep);
      write<1>(source + from, target + from);
    }
  }
};

// Linear interpolation's two taps, held in registers.
template <class From, class To>
PYACL_INLINE void blend(const Sum<From, To>& sum, const Lines& source, const Lines& target, int64_t repeats,
                        int64_t length) {
  constexpr int kStep = Sum<From, To>::kStep;
  const auto first_weight = splat(sum.weights[0]), second_weight = splat(sum.weights[1]), bias = sum.bias;
  const int64_t first_offset = sum.indices[0] * sum.stride, second_offset = sum.indices[1] * sum.stride;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const std::byte* lines = source.data + repeat * source.repeat_stride;
    const From* first = reinterpret_cast<const From*>(lines + first_offset);
    const From* second = reinterpret_cast<const From*>(lines + second_offset);
    To* result = reinterpret_cast<To*>(target.data + repeat * target.repeat_stride);
    const auto write = [&](int64_t at) PYACL_INLINED {
      const Whole access;
      access.put(result + at, fma(access.get(second + at), second_weight,
                                  fma(access.get(first + at), first_weight, bias)));
    };
    int64_t at = 0;
    for (; at + 2 * kStep < length; at += 2 * kStep) write(at), write(at + kStep);
    if (at + kStep < length) write(at);
    write(length - kStep);
  }
}

template <class From, class To>
void weigh_lines(const SparseTaps<RealOf<From>>& taps, Range outputs, Lines source, Lines target,
                 int64_t repeats, int64_t length) {
  const int32_t *starts = taps.starts.data(), *indices = taps.indices.data();
  const auto *weights = taps.weights.data(), *biases = taps.biases.data();
  for (int64_t i = outputs.begin; i < outputs.end; ++i, target.data += target.stride) {
    const int64_t first = starts[i];
    const Sum<From, To> sum{indices + first, weights + first, starts[i + 1] - first, source.stride,
                            splat(biases[i])};
    if (sum.count == 2 && length >= sum.kStep) {
      blend(sum, source, target, repeats, length);
      continue;
    }
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      sum.write_line(reinterpret_cast<const From*>(source.data + repeat * source.repeat_stride),
                     reinterpret_cast<To*>(target.data + repeat * target.repeat_stride), length);
    }
  }
}

}  // namespace

template <>
WeighLines<float> line_weigher<float>(DType source, DType target) {
  return with_type(source == DType::f32 ? target : source, [&](auto tag) -> WeighLines<float> {
    using T = typename decltype(tag)::type;
    if constexpr (sizeof(T) == 2) return source == DType::f32 ? weigh_lines<float, T> : weigh_lines<T, float>;
    return weigh_lines<float, float>;
  });
}

template <>
WeighLines<double> line_weigher<double>(DType, DType) {
  return weigh_lines<double, double>;
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
