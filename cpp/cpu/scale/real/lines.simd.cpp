#include "cpu/scale/real/lines.h"

#include <algorithm>

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

constexpr int kMany = kBlockVectors, kFew = 4;  // independent sums, which hide the latency of a multiply-add
constexpr int kPaired = kVectorBytes == 32 ? kFew : kMany;  // of each of two outputs; AVX2 has 16 registers

// Where the vectors that are summed together lie, in bytes: one after another,
template <class From, class To, int Vectors, bool IsLong = false>
struct Adjacent {
  static constexpr int kCount = Vectors;
  static constexpr bool kIsLong = IsLong;  // whether the line is worth prefetching

  PYACL_INLINE int64_t source(int i) const { return i * kLanes<RealOf<From>> * sizeof(From); }
  PYACL_INLINE int64_t target(int i) const { return i * kLanes<RealOf<From>> * sizeof(To); }
};

// or anywhere, which lets short lines share the loads of their weights.
struct Scattered {
  static constexpr int kCount = kFew;
  static constexpr bool kIsLong = false;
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
    constexpr int kCount = Places::kCount;
    const int64_t first_fresh = count - source.fresh;
    Vec<Real> sums[kCount];
    ChunkSums<Vec<Real>, kCount> chunks;
    PYACL_UNROLL
    for (Vec<Real>& sum : sums) sum = splat(bias);
    // The first two taps nearly always show, at no cost in loads, that no lane is flat.
    int64_t tap = 0;
    bool is_suspect = compares && count > 0;
    if (is_suspect && count > 1) {
      const std::byte *const first = line<Places>(source, 0, first_fresh), *const second = line<Places>(
                                                                               source, 1, first_fresh);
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
      for (const int64_t end = std::min(count, (chunk + 1) * kChunkTaps); tap < end; ++tap)
        add(tap, line<Places>(source, tap, first_fresh), places, access, sums);
      if (__builtin_expect(count <= kChunkTaps, true)) break;
      chunks.add(sums, chunk, tap == count);
      if (tap == count) break;
    }
    finish(source, target, places, access, is_suspect, sums);
  }

  // Writes the next output too. The `shared` taps, two or more, are read once. Without `HasChunks`
  // both sums are a single chunk, which saves short ones a tenth.
  template <bool HasChunks, class Places>
  PYACL_INLINE void write_with(const Sum& next, int64_t shared, const LineArray& source, LineArray target,
                               Places places) const {
    constexpr int kCount = Places::kCount;
    const Whole<Real> access;
    const int64_t own = count - shared, first_fresh = own + next.count - 2 * source.fresh;
    Vec<Real> sums[kCount], next_sums[kCount];
    PYACL_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] = splat(bias), next_sums[i] = splat(next.bias);
    int64_t tap = 0;
    for (; tap < own; ++tap) add(tap, line<Places>(source, tap, first_fresh), places, access, sums);

    Mask<Real> found{};
    ChunkSums<Vec<Real>, kCount> chunks, next_chunks;
    const auto share = [&](auto how_many) PYACL_INLINED {
      constexpr int at_once = how_many;
      const std::byte* lines[at_once];
      PYACL_UNROLL
      for (int k = 0; k < at_once; ++k) lines[k] = line<Places>(source, tap + k, first_fresh);
      PYACL_UNROLL
      for (int i = 0; i < kCount; ++i) {
        Vec<Real> values[at_once];
        PYACL_UNROLL
        for (int k = 0; k < at_once; ++k) {
          values[k] = loaded_once(access.get(moved<const From>(lines[k], places.source(i))));
          sums[i] = fma(values[k], splat(weights[tap + k]), sums[i]);
          next_sums[i] = fma(values[k], splat(next.weights[tap + k - own]), next_sums[i]);
        }
        if (at_once == 2) found |= same(values[0], values[at_once - 1]);
      }
      tap += at_once;
      if (HasChunks) chunks.after(tap, count, sums), next_chunks.after(tap - own, next.count, next_sums);
    };
    if (compares) share(std::integral_constant<int, 2>{});
    while (tap < count) share(std::integral_constant<int, 1>{});
    const bool is_suspect = compares && any(found);
    finish(source, target, places, access, is_suspect, sums);

    for (tap = shared; tap < next.count; ++tap) {
      next.add(tap, next.template line<Places>(source, tap, first_fresh - own), places, access, next_sums);
      if (HasChunks) next_chunks.after(tap + 1, next.count, next_sums);
    }
    target.data += target.stride;
    next.finish(source, target, places, access, is_suspect, next_sums);
  }

  template <class Places>
  PYACL_INLINE const std::byte* line(const LineArray& source, int64_t tap, int64_t first_fresh) const {
    const std::byte* const first = source.data + indices[tap] * source.stride;
    if (Places::kIsLong && tap >= first_fresh)
      prefetch_span<Places::kCount * kLanes<Real> * sizeof(From), prefetch_nearest>(first, source.ahead);
    return first;
  }

  template <class Places, class Access>
  PYACL_INLINE void add(int64_t tap, const std::byte* line, Places places, Access access,
                        Vec<Real>* sums) const {
    const Vec<Real> weight = splat(weights[tap]);
    PYACL_UNROLL
    for (int i = 0; i < Places::kCount; ++i)
      sums[i] = fma(access.get(moved<const From>(line, places.source(i))), weight, sums[i]);
  }

  template <class Places, class Access>
  PYACL_INLINE void finish(const LineArray& source, const LineArray& target, Places places, Access access,
                           bool is_suspect, Vec<Real>* sums) const {
    constexpr int kCount = Places::kCount;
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
    if constexpr (Places::kIsLong) {
      if (target.ahead)
        prefetch_span<kCount * kLanes<Real> * sizeof(To), prefetch_nearest>(target.data, target.ahead);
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

// Two to four taps, with the weights in registers. It stops at the first output that has not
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
      constexpr int kPivot = (Taps - 1) / 2;  // a heavy one
      const Vec<Real> pivot = load_real(lines[kPivot] + at);
      Vec<Real> sum = pivot;
      Mask<Real> is_flat = ~Mask<Real>{};
      PYACL_UNROLL
      for (int k = 0; k < Taps; ++k) {
        const Vec<Real> value = k == kPivot ? pivot : load_real(lines[k] + at);
        if (How != Flatness::differences) sum = k == 0 ? value * weights[0] : fma(value, weights[k], sum);
        if (How == Flatness::differences && k != kPivot) sum = add_distance(sum, pivot, value, weights[k]);
        is_flat &= same(value, pivot);
      }
      return How == Flatness::compared ? choose(is_flat, pivot, sum) : sum;
    };
    for (int64_t left = repeats;;) {
      int64_t at = 0;
      for (; at + (kUnrolled - 1) * kStep < last; at += kUnrolled * kStep) {
        prefetch_span<kUnrolled * kStep * sizeof(To), prefetch_nearest>(result + at, target.ahead);
        PYACL_UNROLL
        for (int k = Taps - 2; k < Taps; ++k)
          if (source.ahead)
            prefetch_span<kUnrolled * kStep * sizeof(From), prefetch_nearest>(lines[k] + at, source.ahead);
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

bool is_few(int64_t taps) { return taps >= 2 && taps <= 4; }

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

// One output, or two that share taps.
template <int Outputs, class From, class To, bool HasChunks = false>
PYACL_NOINLINE void weigh_long_lines(const SparseTaps<RealOf<From>>& taps, int64_t output,
                                     const LineArray& source, const LineArray& target, int64_t repeats,
                                     int64_t length, Flatness flatness) {
  using Places = Adjacent<From, To, Outputs == 1 ? kMany : kPaired, true>;
  constexpr int kStep = Places::kCount * kLanes<RealOf<From>>;
  const Sum<From, To> sum(taps, output, flatness), next(taps, output + Outputs - 1, flatness);
  const int64_t shared = taps.shared[output];
  const int64_t end = length % kStep > kStep / 2 || Places::kCount == kFew ? length : length / kStep * kStep;
  LineArray from = source, to = target;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    for (int64_t x = 0; x < end; x += kStep) {
      const int64_t at = std::min(x, length - kStep);
      from.data = source.data + repeat * source.repeat_stride + at * int64_t{sizeof(From)};
      to.data = target.data + repeat * target.repeat_stride + at * int64_t{sizeof(To)};
      if constexpr (Outputs == 1) sum.write(from, to, Places{});
      if constexpr (Outputs == 2) sum.template write_with<HasChunks>(next, shared, from, to, Places{});
    }
  }
  if (end < length)
    weigh_line_ends<From, To>(taps, {output, output + Outputs}, source, target, repeats, end, length,
                              flatness);
}

// Whether the sum of that output, or of the next, has several chunks.
template <class Real>
bool has_chunks(const SparseTaps<Real>& taps, int64_t output) {
  return std::max(taps.count(output), taps.count(output + 1)) > kChunkTaps;
}

// Whether that output and the next may be weighed together. Few taps round in their own way, which must not
// depend on where a tile begins. Pairs with chunks are compiled only for reals.
template <class From, class To>
bool may_pair(const SparseTaps<RealOf<From>>& taps, int64_t output) {
  return taps.shared[output] >= 2 && !is_few(taps.count(output + 1)) &&
         (std::is_same_v<From, To> || !has_chunks(taps, output));
}

template <class From, class To>
void weigh_each_output(const SparseTaps<RealOf<From>>& taps, Range outputs, const LineArray& source,
                       const LineArray& target, int64_t repeats, int64_t length, Flatness flatness) {
  const bool is_long = length >= kMany * kLanes<RealOf<From>>;
  for (int64_t i = outputs.begin; i < outputs.end;) {
    LineArray lines = target;
    lines.data += (i - outputs.begin) * target.stride;
    const int64_t count = taps.count(i);
    if (is_few(count) && !reaches_border(taps.biases[i])) {
      const auto blend = (count == 2   ? blender<2, From, To>
                          : count == 3 ? blender<3, From, To>
                                       : blender<4, From, To>)(flatness);
      i = blend(taps, {i, outputs.end}, source, lines, repeats, length);
    } else if (is_long && i + 1 < outputs.end && may_pair<From, To>(taps, i)) {
      (has_chunks(taps, i)
           ? weigh_long_lines<2, From, To, std::is_same_v<From, To>>
           : weigh_long_lines<2, From, To>)(taps, i, source, lines, repeats, length, flatness);
      i += 2;
    } else if (is_long) {
      weigh_long_lines<1, From, To>(taps, i++, source, lines, repeats, length, flatness);
    } else {
      weigh_line_ends<From, To>(taps, {i, i + 1}, source, lines, repeats, 0, length, flatness);
      ++i;
    }
  }
}

template <class From, class To>
void weigh_lines(const SparseTaps<RealOf<From>>& taps, Range outputs, const LineArray& source,
                 const LineArray& target, int64_t repeats, int64_t length, Flatness flatness) {
  constexpr int kStep = kLanes<RealOf<From>>, kBlock = kMany * kStep;
  if (length < kStep)
    return weigh_short_lines<From, To>(taps, outputs, source, target, repeats, length, flatness);
  const int64_t middle = (outputs.begin + outputs.end) / 2, usual_count = taps.count(middle);
  if (length < kBlock && (length < 2 * kStep || !is_few(usual_count)))
    return weigh_line_ends<From, To>(taps, outputs, source, target, repeats, 0, length, flatness);
  // Long lines go in pieces, so that those which the next output reads again are still in the nearest cache.
  constexpr int64_t kCachedBytes = tuning::kL1Bytes / 2;
  const int64_t bytes = (usual_count + 2) * length * sizeof(From);
  if (bytes <= kCachedBytes || length < 4 * kBlock || outputs.size() <= 2 || taps.shared[middle] < 2)
    return weigh_each_output<From, To>(taps, outputs, source, target, repeats, length, flatness);
  const int64_t piece =
      std::max<int64_t>(round_up(ceil_div(length, ceil_div(bytes, kCachedBytes)), kBlock), 2 * kBlock);
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    for (int64_t begin = 0, end; begin < length; begin = end) {
      end = length - begin < piece + kBlock ? length : begin + piece;
      LineArray from = source, to = target;
      from.data += repeat * source.repeat_stride + begin * int64_t{sizeof(From)};
      to.data += repeat * target.repeat_stride + begin * int64_t{sizeof(To)};
      weigh_each_output<From, To>(taps, outputs, from, to, 1, end - begin, flatness);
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
