#include "cpu/scale/real/lines.h"

#include <algorithm>

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int kMany = 8, kFew = 4;  // independent sums, which hide the latency of a multiply-add

// Where the vectors that are summed together lie, in bytes: one after another,
template <class From, class To, int Vectors>
struct Adjacent {
  static constexpr int kCount = Vectors;

  PYACL_INLINE int64_t source(int i) const { return i * kLanes<RealOf<From>> * sizeof(From); }
  PYACL_INLINE int64_t target(int i) const { return i * kLanes<RealOf<From>> * sizeof(To); }
};

// or anywhere, which lets short lines share the loads of their weights.
struct Scattered {
  static constexpr int kCount = kFew;
  int64_t sources[kCount], targets[kCount];

  PYACL_INLINE int64_t source(int i) const { return sources[i]; }
  PYACL_INLINE int64_t target(int i) const { return targets[i]; }
};

// The nearest to `wanted` that FlatnessRule ever asks of these types, so that no other is compiled.
template <class From, class To>
constexpr Flatness flatness_for(Flatness wanted) {
  using T = std::conditional_t<std::is_same_v<From, RealOf<From>>, To, From>;
  if (std::is_integral_v<T>) return sizeof(T) == 8 ? Flatness::compared : Flatness::rounded;
  return sizeof(T) == 2 && wanted == Flatness::differences ? Flatness::compared : wanted;
}

// The taps of one output.
template <class From, class To>
struct Sum {
  using Real = RealOf<From>;

  const SparseTaps<Real>& taps;
  const int32_t* indices;
  const Real* weights;
  int64_t count;
  Real bias;
  bool compares;

  PYACL_INLINE Sum(const SparseTaps<Real>& all, int64_t output, Flatness flatness)
      : taps(all),
        indices(taps.indices.data() + taps.starts[output]),
        weights(taps.weights.data() + taps.starts[output]),
        count(taps.starts[output + 1] - taps.starts[output]),
        bias(taps.biases[output]),
        compares(flatness_for<From, To>(flatness) != Flatness::rounded) {}

  template <class Places, class Access = Whole<Real>>
  PYACL_INLINE void write(const LineArray& source, const LineArray& target, Places places,
                          Access access = {}) const {
    constexpr int kCount = Places::kCount, kElements = kCount * kLanes<Real>;
    const int64_t first_fresh = count - source.fresh;
    Vec<Real> sums[kCount];
    ChunkSums<Vec<Real>, kCount> chunks;
    PYACL_UNROLL
    for (Vec<Real>& sum : sums) sum = splat(bias);
    const auto line_of = [&](int64_t tap) PYACL_INLINED {
      const std::byte* line = source.data + indices[tap] * source.stride;
      if (kCount == kMany && tap >= first_fresh) prefetch_span<kElements * sizeof(From)>(line, source.ahead);
      return line;
    };
    // The first two taps nearly always show, at no cost in loads, that no lane is flat.
    int64_t tap = 0;
    bool is_suspect = compares && count > 0;
    if (is_suspect && count > 1) {
      const std::byte *const first = line_of(0), *const second = line_of(1);
      const Vec<Real> first_weight = splat(weights[0]), second_weight = splat(weights[1]);
      Mask<Real> found{};
      PYACL_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const Vec<Real> a = access.get(moved<const From>(first, places.source(i))),
                        b = access.get(moved<const From>(second, places.source(i)));
        sums[i] = fma(b, second_weight, fma(a, first_weight, sums[i]));
        found |= same(a, b);
      }
      is_suspect = any(found);
      tap = 2;
    }
    for (int64_t chunk = 0;; ++chunk) {
      for (const int64_t end = std::min(count, (chunk + 1) * kChunkTaps); tap < end; ++tap) {
        const std::byte* line = line_of(tap);
        const Vec<Real> weight = splat(weights[tap]);
        PYACL_UNROLL
        for (int i = 0; i < kCount; ++i)
          sums[i] = fma(access.get(moved<const From>(line, places.source(i))), weight, sums[i]);
      }
      if (__builtin_expect(count <= kChunkTaps, true)) break;
      chunks.add(sums, chunk, tap == count);
      if (tap == count) break;
    }
    if constexpr (flatness_for<From, To>(Flatness::compared) != Flatness::rounded) {
      if (__builtin_expect(is_suspect, false) && may_be_flat(source, places, access)) {
        Vec<Real> copies[kCount];  // so that `sums` stay in registers
        PYACL_UNROLL
        for (int i = 0; i < kCount; ++i) copies[i] = sums[i];
        flatten(*this, source.data, source.stride, places, access, copies);
        PYACL_UNROLL
        for (int i = 0; i < kCount; ++i) sums[i] = copies[i];
      }
    }
    if constexpr (kCount == kMany) {
      prefetch_span<kElements * sizeof(To)>(target.data, target.ahead);
      PYACL_UNROLL
      for (int i = 0; i < kCount; i += 2)
        store_reals(moved<To>(target.data, places.target(i)), sums[i], sums[i + 1]);
    } else {
      PYACL_UNROLL
      for (int i = 0; i < kCount; ++i) access.put(moved<To>(target.data, places.target(i)), sums[i]);
    }
  }

  // Whether the first, middle and last taps are the same in any lane.
  template <class Places, class Access>
  PYACL_INLINE bool may_be_flat(const LineArray& source, Places places, Access access) const {
    const auto line = [&](int64_t tap) PYACL_INLINED { return source.data + indices[tap] * source.stride; };
    const std::byte *const first = line(0), *const middle = line(count >> 1), *const last = line(count - 1);
    Mask<Real> found{};
    PYACL_UNROLL
    for (int i = 0; i < Places::kCount; ++i) {
      const auto get = [&](const std::byte* tap)
                           PYACL_INLINED { return access.get(moved<const From>(tap, places.source(i))); };
      found |= same(get(first), get(last)) & same(get(middle), get(last));
    }
    return any(found);
  }

  template <class Places, class Access>
  static PYACL_NOINLINE void flatten(const Sum sum, const std::byte* source, int64_t stride, Places places,
                                     Access access, Vec<Real>* sums) {
    constexpr int kCount = std::min(Places::kCount, kFew);
    for (int first = 0; first < Places::kCount; first += kCount) {
      const auto get = [&](int64_t tap, int i) PYACL_INLINED {
        return access.get(moved<const From>(source, sum.indices[tap] * stride + places.source(first + i)));
      };
      const bool has_border = reaches_border(sum.bias);
      Vec<Real> values[kCount];
      Mask<Real> are_flat[kCount];
      PYACL_UNROLL
      for (int i = 0; i < kCount; ++i) {
        values[i] = has_border ? splat(sum.taps.border_value) : get(0, i);
        are_flat[i] = ~Mask<Real>{};
      }
      for (int64_t tap = !has_border; tap < sum.count; ++tap) {
        PYACL_UNROLL
        for (int i = 0; i < kCount; ++i) are_flat[i] &= same(get(tap, i), values[i]);
      }
      PYACL_UNROLL
      for (int i = 0; i < kCount; ++i) sums[first + i] = choose(are_flat[i], values[i], sums[first + i]);
    }
  }
};

// Linear and cubic interpolation, with the weights in registers. It stops at the first output that has not
// `Taps` taps, or that reaches a constant border.
template <int Taps, Flatness How, class From, class To>
PYACL_NOINLINE int64_t blend_lines(const SparseTaps<RealOf<From>>& taps, Range outputs,
                                   const LineArray& source_lines, const LineArray& target_lines,
                                   int64_t repeats, int64_t length) {
  using Real = RealOf<From>;
  constexpr int kStep = kLanes<Real>, kUnrolled = std::max(kLineVectors, 2);
  const LineArray source = source_lines, target = target_lines;
  const int32_t *const starts = taps.starts.data(), *indices = taps.indices.data() + starts[outputs.begin];
  const Real *all_weights = taps.weights.data() + starts[outputs.begin], *const biases = taps.biases.data();
  assert(length >= kStep && repeats > 0);
  const int64_t last = length - kStep;
  int64_t i = outputs.begin;
  for (std::byte* line = target.data;
       i < outputs.end && starts[i + 1] - starts[i] == Taps && !reaches_border(biases[i]);
       ++i, line += target.stride) {
    Vec<Real> weights[Taps];
    const From* lines[Taps];
    PYACL_UNROLL
    for (int k = 0; k < Taps; ++k) {
      weights[k] = splat(*all_weights++);
      lines[k] = moved<const From>(source.data, *indices++ * source.stride);
    }
    To* result = moved<To>(line, 0);
    const auto weigh = [&](int64_t at) PYACL_INLINED {
      constexpr int kPivot = Taps / 2 - 1;  // a heavy one
      const Vec<Real> pivot = load_real(lines[kPivot] + at);
      Vec<Real> sum = How == Flatness::differences ? pivot : splat(-Real(0));
      Mask<Real> is_flat = ~Mask<Real>{};
      PYACL_UNROLL
      for (int k = 0; k < Taps; ++k) {
        const Vec<Real> value = k == kPivot ? pivot : load_real(lines[k] + at);
        if (How != Flatness::differences) sum = fma(value, weights[k], sum);
        if (How == Flatness::differences && k != kPivot) sum = add_distance(sum, pivot, value, weights[k]);
        is_flat &= same(value, pivot);
      }
      return How == Flatness::compared ? choose(is_flat, pivot, sum) : sum;
    };
    for (int64_t left = repeats;;) {
      int64_t at = 0;
      for (; at + (kUnrolled - 1) * kStep < last; at += kUnrolled * kStep) {
        prefetch_span<kUnrolled * kStep * sizeof(To)>(result + at, target.ahead);
        PYACL_UNROLL
        for (int k = Taps - 2; k < Taps; ++k)
          if (source.ahead) prefetch_span<kUnrolled * kStep * sizeof(From)>(lines[k] + at, source.ahead);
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

template <int Taps, class From, class To>
auto blender(Flatness flatness) {
  if (flatness == Flatness::rounded)
    return blend_lines<Taps, flatness_for<From, To>(Flatness::rounded), From, To>;
  if (flatness == Flatness::compared)
    return blend_lines<Taps, flatness_for<From, To>(Flatness::compared), From, To>;
  return blend_lines<Taps, flatness_for<From, To>(Flatness::differences), From, To>;
}

// Lines shorter than a vector.
template <class From, class To>
PYACL_NOINLINE void weigh_short_lines(const SparseTaps<RealOf<From>>& taps, Range outputs, LineArray source,
                                      LineArray target, int64_t repeats, int64_t length, Flatness flatness) {
  for (; repeats > 0; --repeats, source.data += source.repeat_stride, target.data += target.repeat_stride) {
    LineArray line = target;
    for (int64_t i = outputs.begin; i < outputs.end; ++i, line.data += target.stride)
      Sum<From, To>(taps, i, flatness)
          .write(source, line, Adjacent<From, To, 1>{}, Short<RealOf<From>>{length});
  }
}

// The lines from element `begin` on, kFew vectors at a time from whichever repeats. A line ends with a vector
// that overlaps the one before.
template <class From, class To>
PYACL_NOINLINE void weigh_line_ends(const SparseTaps<RealOf<From>>& taps, Range outputs,
                                    const LineArray source, const LineArray target, int64_t repeats,
                                    int64_t begin, int64_t length, Flatness flatness) {
  constexpr int kStep = kLanes<RealOf<From>>;
  // A transposed column of one channel is a cache line, which may be fewer vectors than that.
  if constexpr (std::is_same_v<From, To> && kLineVectors < kFew) {
    if (repeats == 1 && length == kLineVectors * kStep) {
      LineArray line = target;
      for (int64_t i = outputs.begin; i < outputs.end; ++i, line.data += target.stride)
        Sum<From, To>(taps, i, flatness).write(source, line, Adjacent<From, To, kLineVectors>{});
      return;
    }
  }
  for (int64_t repeat = 0, next = begin; repeat < repeats;) {
    Scattered places;
    PYACL_UNROLL
    for (int i = 0; i < kFew; ++i) {
      const int64_t line = std::min(repeat, repeats - 1), at = std::min(next, length - kStep);
      places.sources[i] = line * source.repeat_stride + at * int64_t{sizeof(From)};
      places.targets[i] = line * target.repeat_stride + at * int64_t{sizeof(To)};
      if ((next += kStep) >= length) {
        next = begin;
        ++repeat;
      }
    }
    LineArray line = target;
    for (int64_t i = outputs.begin; i < outputs.end; ++i, line.data += target.stride)
      Sum<From, To>(taps, i, flatness).write(source, line, places);
  }
}

template <class From, class To>
PYACL_NOINLINE void weigh_long_line(const SparseTaps<RealOf<From>>& taps, int64_t output,
                                    const LineArray& source, const LineArray& target, int64_t repeats,
                                    int64_t length, Flatness flatness) {
  constexpr int kStep = kMany * kLanes<RealOf<From>>;
  const Sum<From, To> sum(taps, output, flatness);
  const int64_t end = length % kStep > kStep / 2 ? length : length / kStep * kStep;
  LineArray from = source, to = target;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    for (int64_t next = 0; next < end; next += kStep) {
      const int64_t at = std::min(next, length - kStep);
      from.data = source.data + repeat * source.repeat_stride + at * int64_t{sizeof(From)};
      to.data = target.data + repeat * target.repeat_stride + at * int64_t{sizeof(To)};
      sum.write(from, to, Adjacent<From, To, kMany>{});
    }
  }
  if (end < length)
    weigh_line_ends<From, To>(taps, {output, output + 1}, source, target, repeats, end, length, flatness);
}

template <class From, class To>
void weigh_lines(const SparseTaps<RealOf<From>>& taps, Range outputs, const LineArray& source,
                 const LineArray& target, int64_t repeats, int64_t length, Flatness flatness) {
  constexpr int kStep = kLanes<RealOf<From>>;
  if (length < kStep)
    return weigh_short_lines<From, To>(taps, outputs, source, target, repeats, length, flatness);
  const auto count = [&](int64_t output) { return taps.starts[output + 1] - taps.starts[output]; };
  const bool is_long = length >= kMany * kStep;
  const int64_t usual_count = count((outputs.begin + outputs.end) / 2);
  if (!is_long && (length < 2 * kStep || (usual_count != 2 && usual_count != 4)))
    return weigh_line_ends<From, To>(taps, outputs, source, target, repeats, 0, length, flatness);
  for (int64_t i = outputs.begin; i < outputs.end;) {
    LineArray lines = target;
    lines.data += (i - outputs.begin) * target.stride;
    if ((count(i) == 2 || count(i) == 4) && !reaches_border(taps.biases[i])) {
      const auto blend = count(i) == 2 ? blender<2, From, To>(flatness) : blender<4, From, To>(flatness);
      i = blend(taps, {i, outputs.end}, source, lines, repeats, length);
    } else if (is_long) {
      weigh_long_line<From, To>(taps, i++, source, lines, repeats, length, flatness);
    } else {
      weigh_line_ends<From, To>(taps, {i, i + 1}, source, lines, repeats, 0, length, flatness);
      ++i;
    }
  }
}

}  // namespace

template <class Real>
WeighLines<Real> line_weigher(DType source, DType target) {
  const bool reads_real = source == kDTypeOf<Real>;
  return with_type(reads_real ? target : source, [&](auto tag) -> WeighLines<Real> {
    using T = typename decltype(tag)::type;
    if constexpr (sizeof(T) > 1 && std::is_same_v<RealOf<T>, Real>)
      return reads_real ? weigh_lines<Real, T> : weigh_lines<T, Real>;
    return nullptr;
  });
}

template WeighLines<float> line_weigher<float>(DType, DType);
template WeighLines<double> line_weigher<double>(DType, DType);

}  // namespace pyacl::cpu::PYACL_TARGET::real
