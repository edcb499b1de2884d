#include "cpu/scale/real/moves.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

// Only 16-bit integers have a Quant, and with one that changes them they are computed in double.
template <class To, class Real>
class OutputLevels {
 public:
  explicit OutputLevels(const Requant& requant) : requant_(requant) {}

  PYACL_INLINE Vec<Real> operator()(Vec<Real> v) const {
    if constexpr (std::is_integral_v<To> && sizeof(To) == 2 && sizeof(Real) == 8)
      return fma(v - double(requant_.input_zero), splat(requant_.ratio), splat(double(requant_.output_zero)));
    return v;
  }

 private:
  const Requant requant_;
};

template <class Real, class From, class To>
void convert_lines(const LineArray& source_lines, const LineArray& target_lines, int64_t repeats,
                   int64_t length, const Requant& requant) {
  constexpr int kStep = kLanes<Real>;
  const OutputLevels<To, Real> levels(requant);
  const LineArray source = source_lines, target = target_lines;
  const int64_t last = length - kStep;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const From* from = moved<const From>(source.data, repeat * source.repeat_stride);
    To* to = moved<To>(target.data, repeat * target.repeat_stride);
    if (last < 0) {
      const Short<Real> access{length};
      access.put(to, levels(access.get(from)));
      continue;
    }
    const auto get = [&](int64_t at) PYACL_INLINED { return levels(load_real<From, Real>(from + at)); };
    int64_t at = 0;
    for (; at + kStep < last; at += 2 * kStep) {
      if (std::is_same_v<To, Real>)
        prefetch_span<2 * kStep * sizeof(From), prefetch_nearest>(from + at, source.ahead);
      if (target.ahead) prefetch_span<2 * kStep * sizeof(To), prefetch_nearest>(to + at, target.ahead);
      store_reals(to + at, get(at), get(at + kStep));
    }
    if (at < last) store_real(to + at, get(at));
    store_real(to + last, get(last));
  }
}

// Calls `body(starts, offset, column)` for each square of rows at least a vector long. The last overlaps the
// one before.
template <class Real, class T, class Body>
PYACL_INLINE void for_squares(const RowsToTranspose rows, Body body) {
  constexpr int kSide = kLanes<Real>;
  assert(rows.length >= kSide && rows.count % kSide == 0);
  for (int64_t first = 0; first < rows.count; first += kSide) {
    const std::byte* starts[kSide];
    PYACL_UNROLL
    for (int i = 0; i < kSide; ++i) starts[i] = rows.starts[first + i];
    for (int64_t next = 0; next < rows.length; next += kSide) {
      const int64_t at = std::min(next, rows.length - kSide), offset = rows.offset + at * int64_t{sizeof(T)};
      if (rows.ahead != 0 && next * sizeof(T) % kCacheLine == 0) {
        PYACL_UNROLL
        for (int i = 0; i < kSide; ++i) prefetch(starts[i], offset + rows.ahead);
      }
      body(starts, offset, (at * rows.count + first) * int64_t{sizeof(Real)});
    }
  }
}

template <class Real, class T>
void to_columns(const RowsToTranspose& rows, std::byte* columns) {
  constexpr int kSide = kLanes<Real>;
  const int64_t stride = rows.count * sizeof(Real), length = rows.length;
  if (length >= kSide) {
    return for_squares<Real, T>(
        rows, [&](const std::byte* const* starts, int64_t offset, int64_t column) PYACL_INLINED {
          Vec<Real> square[kSide];
          PYACL_UNROLL
          for (int i = 0; i < kSide; ++i) square[i] = load_real<T, Real>(moved<const T>(starts[i], offset));
          transpose(square);
          PYACL_UNROLL
          for (int i = 0; i < kSide; ++i) store(columns + column + i * stride, square[i]);
        });
  }
  for (int64_t first = 0; first < rows.count; first += kSide) {
    Vec<Real> square[kSide];
    for (int i = 0; i < kSide; ++i)
      square[i] = Short<Real>{length}.get(moved<const T>(rows.starts[first + i], rows.offset));
    transpose(square);
    for (int i = 0; i < length; ++i) store(columns + first * sizeof(Real) + i * stride, square[i]);
  }
}

template <class Real, class T>
void to_rows(const std::byte* columns, const RowsToTranspose& rows, const Requant& requant) {
  constexpr int kSide = kLanes<Real>;
  const OutputLevels<T, Real> levels(requant);
  const int64_t stride = rows.count * sizeof(Real), length = rows.length;
  if (length >= kSide) {
    return for_squares<Real, T>(
        rows, [&](const std::byte* const* starts, int64_t offset, int64_t column) PYACL_INLINED {
          Vec<Real> square[kSide];
          PYACL_UNROLL
          for (int i = 0; i < kSide; ++i) square[i] = load_as<Vec<Real>>(columns + column + i * stride);
          transpose(square);
          PYACL_UNROLL
          for (int i = 0; i < kSide; ++i) store_real(moved<T>(starts[i], offset), levels(square[i]));
        });
  }
  for (int64_t first = 0; first < rows.count; first += kSide) {
    Vec<Real> square[kSide];
    PYACL_UNROLL
    for (int i = 0; i < kSide; ++i)
      square[i] =
          load_as<Vec<Real>>(columns + first * sizeof(Real) + std::min<int64_t>(i, length - 1) * stride);
    transpose(square);
    for (int i = 0; i < kSide; ++i)
      Short<Real>{length}.put(moved<T>(rows.starts[first + i], rows.offset), levels(square[i]));
  }
}

}  // namespace

template <class Real>
Moves moves_of(DType dtype) {
  return with_type(dtype, [](auto tag) -> Moves {
    using T = typename decltype(tag)::type;
    if constexpr (sizeof(T) > 1 && sizeof(RealOf<T>) <= sizeof(Real))
      return {convert_lines<Real, T, Real>, convert_lines<Real, Real, T>, to_columns<Real, T>,
              to_rows<Real, T>};
    return {};
  });
}

template Moves moves_of<float>(DType);
template Moves moves_of<double>(DType);

}  // namespace pyacl::cpu::PYACL_TARGET::real
