#include "cpu/kernels.h"

#include "cpu/scale/real/lines.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

// An output's taps. A single one is taken twice at half its weight, as a weight of 0 would turn infinity to
// NaN.
template <class Real>
struct TapPair {
  int32_t indices[2];
  Real weights[2];

  TapPair(const SparseTaps<Real>& taps, int64_t output) {
    const int32_t first = taps.starts[output], last = taps.starts[output + 1] - 1;
    const Real share = first == last ? 0.5 : 1;
    indices[0] = taps.indices[first];
    indices[1] = taps.indices[last];
    weights[0] = share * taps.weights[first];
    weights[1] = share * taps.weights[last];
  }
};

// Whether `taps` and the next lie between the same two inputs, and so can share their loads.
template <class Real>
bool has_twin(const TapPair<Real>* taps, const TapPair<Real>* end) {
  return taps + 1 < end && taps[0].indices[0] == taps[1].indices[0] &&
         taps[0].indices[1] == taps[1].indices[1];
}

// A unit is a row of the output. The height is weighed first.
template <class T>
class WideBilinear : public Kernel {
 public:
  explicit WideBilinear(const ScalePlan& plan) : plan_(plan), flatness_(plan) {
    for (int axis : {kHeight, kWidth}) {
      const Range outputs{0, plan.output.size[axis]};
      const SparseTaps<Real> taps = sparse_taps<Real>(plan, axis, {{outputs, {}, 0}});
      for (int64_t i = 0; i < outputs.end; ++i) taps_[axis].emplace_back(taps, i);
    }
    units = plan.output.rows();
    unit_nanoseconds = 0.04 * sizeof(Real) * double(plan.output.row_length());
  }

  void run(const Buffers& buffers, Range range) const override {
    RowCursor cursor(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0;) {
      const TapPair<Real>* rows = &taps_[kHeight][cursor.height];
      const auto source = [&](int tap) {
        return buffers.input.row<const T>(cursor.outer, cursor.depth, rows->indices[tap]);
      };
      const T *const upper = source(0), *const lower = source(1);
      const int count = 1 + has_twin(rows, rows + std::min(left, plan_.output.size[kHeight] - cursor.height));
      T* targets[2];
      for (int i = 0; i < count; ++i, --left, cursor.advance(plan_.output))
        targets[i] = cursor.in<T>(buffers.output);
      const auto write_quickly = [&](int first, int number) PYACL_INLINED {
        return flatness_.quick == kQuick && !flatness_.needs_retry([&]() PYACL_INLINED {
          number == 2 ? write_rows<2, kQuick>(upper, lower, rows, targets)
                      : write_rows<1, kQuick>(upper, lower, rows + first, targets + first);
        });
      };
      if (write_quickly(0, count)) continue;
      if constexpr (std::is_floating_point_v<T>) {
        // Row by row, so that a row's bits do not depend on whether its twin is in the range.
        for (int i = 0; i < count; ++i)
          if (count == 1 || !write_quickly(i, 1))
            write_rows<1, Flatness::compared>(upper, lower, rows + i, targets + i);
      }
    }
  }

  int64_t table_bytes() const override {
    return int64_t((taps_[kHeight].capacity() + taps_[kWidth].capacity()) * sizeof(TapPair<Real>));
  }

 private:
  using Real = RealOf<T>;
  static constexpr int kStep = kLanes<Real>, kUnrolled = std::max(kLineVectors, 2);
  static constexpr int64_t kPrefetchBytes = tuning::kPrefetchNear;
  static constexpr Flatness kQuick = std::is_floating_point_v<T> ? Flatness::differences
                                     : sizeof(T) == 8            ? Flatness::compared
                                                                 : Flatness::rounded;

  template <int Count, Flatness How>
  struct Weights {
    Vec<Real> of[Count][2];

    PYACL_INLINE explicit Weights(const TapPair<Real>* taps) {
      PYACL_UNROLL
      for (int i = 0; i < 2 * Count; ++i) of[i / 2][i % 2] = splat(taps[i / 2].weights[i % 2]);
    }

    PYACL_INLINE Vec<Real> blend(int output, Vec<Real> first, Vec<Real> second) const {
      return blend_two<How>(first, second, of[output][0], of[output][1]);
    }
  };

  template <int Rows, Flatness How>
  PYACL_NOINLINE void write_rows(const T* upper, const T* lower, const TapPair<Real>* rows,
                                 T* const* starts) const {
    const int64_t inner = plan_.input.inner;
    const Weights<Rows, How> down(rows);
    T* targets[Rows];
    std::copy_n(starts, Rows, targets);
    const TapPair<Real>*column = taps_[kWidth].data(), *const end = column + taps_[kWidth].size();
    const auto write_pixels = [&](auto pixels) PYACL_INLINED {
      constexpr int kPixels = decltype(pixels)::value;
      const Weights<kPixels, How> across(column);
      const int64_t left = column->indices[0] * inner, right = column->indices[1] * inner;
      const auto write = [&](int64_t at) PYACL_INLINED {
        const Vec<Real> upper_left = load_real(upper + left + at), lower_left = load_real(lower + left + at);
        const Vec<Real> upper_right = load_real(upper + right + at),
                        lower_right = load_real(lower + right + at);
        PYACL_UNROLL
        for (int row = 0; row < Rows; ++row) {
          const Vec<Real> first = down.blend(row, upper_left, lower_left),
                          second = down.blend(row, upper_right, lower_right);
          PYACL_UNROLL
          for (int pixel = 0; pixel < kPixels; ++pixel)
            store_real(targets[row] + pixel * inner + at, across.blend(pixel, first, second));
        }
      };
      int64_t at = 0;
      for (; at + kUnrolled * kStep <= inner; at += kUnrolled * kStep) {
        prefetch(lower + right + at, kPrefetchBytes);
        PYACL_UNROLL
        for (T* target : targets)
          prefetch_span<kPixels * kUnrolled * kStep * sizeof(T)>(target + kPixels * at, kPrefetchBytes);
        PYACL_UNROLL
        for (int k = 0; k < kUnrolled; ++k) write(at + k * kStep);
      }
      for (; at < inner; at += kStep) write(std::min(at, inner - kStep));
      column += kPixels;
      PYACL_UNROLL
      for (T*& target : targets) target += kPixels * inner;
    };
    while (column < end)
      has_twin(column, end) ? write_pixels(std::integral_constant<int, 2>{})
                            : write_pixels(std::integral_constant<int, 1>{});
  }

  const ScalePlan& plan_;
  const FlatnessRule flatness_;
  PerAxis<std::vector<TapPair<Real>>> taps_;
};

}  // namespace

bool suits_wide_bilinear(const ScalePlan& plan) {
  for (const ScalePass& pass : plan.passes)
    if (pass.axis == kDepth || plan.axes[pass.axis].width > 2 || !plan.axes[pass.axis].outside.empty())
      return false;
  if (!plan.is_mean || plan.passes.size() != 2 || plan.input.inner < lanes(plan) ||
      !has_usual_precision(plan))
    return false;
  if (size_of(plan.input.dtype) == 2 && plan.has_negative_weights()) return false;
  if (plan.passes.front().axis == kHeight) return true;
  // Only floats may depart from the plan's order. Many rows from each pair, of few channels, are quicker in
  // it.
  const bool is_steep = plan.output.size[kHeight] > 4 * plan.input.size[kHeight];
  return !plan.keeps_order && !(is_steep && plan.input.inner < 4 * kLanes<float>);
}

}  // namespace pyacl::cpu::PYACL_TARGET::real

namespace pyacl::cpu::PYACL_TARGET {

KernelPtr wide_bilinear(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::real || !real::suits_wide_bilinear(plan)) return nullptr;
  return with_type(plan.input.dtype, [&](auto tag) -> KernelPtr {
    using T = typename decltype(tag)::type;
    if constexpr (sizeof(T) > 1) return std::make_unique<real::WideBilinear<T>>(plan);
    return nullptr;
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET
