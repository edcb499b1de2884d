#include "cpu/vector/scale_real/lines.h"

#include <algorithm>

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

template <class T>
PYACL_INLINE T* moved(const void* pointer, int64_t bytes) {
  return reinterpret_cast<T*>(static_cast<std::byte*>(const_cast<void*>(pointer)) + bytes);
}

// Moves whole vectors.
struct Whole {
  template <class T>
  PYACL_INLINE Vec<RealOf<T>> get(const T* source) const {
    return load_real(source);
  }

  template <class T>
  PYACL_INLINE void put(T* target, Vec<RealOf<T>> v) const {
    store_real(target, v);
  }
};

// Moves the `length` elements of a line that is shorter than a vector.
struct Short {
  int64_t length;

  template <class T>
  PYACL_INLINE Vec<RealOf<T>> get(const T* source) const {
    T padded[kLanes<T>];
    store(padded, load_partial<Vec<uint8_t>>(source, length * sizeof(T)));
    return load_real(padded);
  }

  template <class T>
  PYACL_INLINE void put(T* target, Vec<RealOf<T>> v) const {
    T padded[kLanes<RealOf<T>>];
    store_real(padded, v);
    copy_few<sizeof padded / 2>(target, padded, length * sizeof(T));
  }
};

// The taps of one output.
template <class From, class To>
struct Sum {
  using Real = RealOf<From>;
  static constexpr int kStep = kLanes<Real>;
  static constexpr int kFew = kLineVectors,
                       kMany = 8;  // independent sums, which hide the latency of a multiply-add

  const int32_t* indices;
  const Real* weights;
  int64_t count;
  Vec<Real> bias;
  const Lines &source_lines, &target_lines;

  template <int Vectors, class Access = Whole>
  PYACL_INLINE void write(const From* source, To* target, Access access = {}) const {
    const int64_t stride = source_lines.stride, ahead = source_lines.ahead,
                  first_fresh = count - source_lines.fresh;
    Vec<Real> sums[Vectors], chunks[Vectors]{};
    PYACL_UNROLL
    for (Vec<Real>& sum : sums) sum = bias;
    for (int64_t tap = 0;;) {
      for (const int64_t end = std::min(count, tap + kChunkTaps); tap < end; ++tap) {
        const From* values = moved<const From>(source, indices[tap] * stride);
        if (Vectors == kMany && tap >= first_fresh)
          prefetch_bytes<Vectors * kStep * sizeof(From)>(values, ahead);
        const Vec<Real> weight = splat(weights[tap]);
        PYACL_UNROLL
        for (int i = 0; i < Vectors; ++i) sums[i] = fma(access.get(values + i * kStep), weight, sums[i]);
      }
      if (__builtin_expect(count <= kChunkTaps, true)) break;
      PYACL_UNROLL
      for (int i = 0; i < Vectors; ++i) {
        chunks[i] += sums[i];
        sums[i] = tap == count ? chunks[i] : Vec<Real>{};
      }
      if (tap == count) break;
    }
    if (Vectors == kMany) prefetch_bytes<Vectors * kStep * sizeof(To)>(target, target_lines.ahead);
    PYACL_UNROLL
    for (int i = 0; i < Vectors; ++i) access.put(target + i * kStep, sums[i]);
  }

  // A line ends with vectors that overlap those before.
  PYACL_INLINE void write_line(const From* source, To* target, int64_t length) const {
    if (length < kStep) return write<1>(source, target, Short{length});
    const auto write_from = [&](int64_t at, auto vectors) PYACL_INLINED {
      for (; at < length; at += vectors * kStep) {
        const int64_t from = std::min(at, length - vectors * kStep);
        write<vectors>(source + from, target + from);
      }
    };
    if (length < kFew * kStep) return write_from(0, std::integral_constant<int, 1>{});
    int64_t at = 0;
    for (; at + kMany * kStep <= length; at += kMany * kStep) write<kMany>(source + at, target + at);
    write_from(at, std::integral_constant<int, kFew>{});
  }
};

// Linear and cubic interpolation, with the weights in registers. It stops at the first output that has not
// `Taps` taps.
template <int Taps, class From, class To>
PYACL_NOINLINE int64_t blend_lines(const SparseTaps<RealOf<From>>& taps, Range outputs,
                                   const Lines& source_lines, const Lines& target_lines, int64_t repeats,
                                   int64_t length) {
  using Real = RealOf<From>;
  constexpr int kStep = kLanes<Real>, kUnrolled = std::max(kLineVectors, 2);
  const Lines source = source_lines, target = target_lines;
  const int32_t *const starts = taps.starts.data(), *indices = taps.indices.data() + starts[outputs.begin];
  const Real *all_weights = taps.weights.data() + starts[outputs.begin], *const biases = taps.biases.data();
  const int64_t last = length - kStep;
  int64_t i = outputs.begin;
  for (std::byte* line = target.data; i < outputs.end && starts[i + 1] - starts[i] == Taps;
       ++i, line += target.stride) {
    const Vec<Real> bias = splat(biases[i]);
    Vec<Real> weights[Taps];
    const From* lines[Taps];
    PYACL_UNROLL
    for (int k = 0; k < Taps; ++k) {
      weights[k] = splat(*all_weights++);
      lines[k] = moved<const From>(source.data, *indices++ * source.stride);
    }
    To* result = moved<To>(line, 0);
    const auto weigh = [&](int64_t at) PYACL_INLINED {
      Vec<Real> sum = bias;
      PYACL_UNROLL
      for (int k = 0; k < Taps; ++k) sum = fma(load_real(lines[k] + at), weights[k], sum);
      return sum;
    };
    for (int64_t left = repeats;;) {
      int64_t at = 0;
      for (; at + (kUnrolled - 1) * kStep < last; at += kUnrolled * kStep) {
        prefetch_bytes<kUnrolled * kStep * sizeof(To)>(result + at, target.ahead);
        PYACL_UNROLL
        for (int k = Taps - 2; k < Taps; ++k)
          if (source.ahead) prefetch_bytes<kUnrolled * kStep * sizeof(From)>(lines[k] + at, source.ahead);
        PYACL_UNROLL
        for (int k = 0; k < kUnrolled * kStep; k += 2 * kStep)
          store_reals(result + at + k, weigh(at + k), weigh(at + k + kStep));
      }
      for (; at < last; at += kStep) store_real(result + at, weigh(at));
      store_real(result + last, weigh(last));
      if (--left == 0) break;
      PYACL_UNROLL
      for (const From*& each : lines) each = moved<const From>(each, source.repeat_stride);
      result = moved<To>(result, target.repeat_stride);
    }
  }
  return i;
}

template <class From, class To>
void weigh_lines(const SparseTaps<RealOf<From>>& taps, Range outputs, const Lines& source,
                 const Lines& target, int64_t repeats, int64_t length) {
  const int32_t *starts = taps.starts.data(), *indices = taps.indices.data();
  const auto *weights = taps.weights.data(), *biases = taps.biases.data();
  for (int64_t i = outputs.begin; i < outputs.end;) {
    const int64_t first = starts[i];
    const Sum<From, To> sum{indices + first,  weights + first, starts[i + 1] - first,
                            splat(biases[i]), source,          target};
    Lines lines = target;
    lines.data += (i - outputs.begin) * target.stride;
    if ((sum.count == 2 || sum.count == 4) && length >= sum.kStep) {
      i = (sum.count == 2 ? blend_lines<2, From, To>
                          : blend_lines<4, From, To>)(taps, {i, outputs.end}, source, lines, repeats, length);
      continue;
    }
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
      sum.write_line(moved<const From>(source.data, repeat * source.repeat_stride),
                     moved<To>(lines.data, repeat * target.repeat_stride), length);
    }
    ++i;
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
