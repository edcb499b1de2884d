#include "cpu/vector/scale_real/wide_bilinear.h"

#include "cpu/vector/scale_real/lines.h"

namespace pyacl::cpu::PYACL_TARGET::real {
namespace {

// An output's taps. A single one is taken twice at half its weight, as a weight of 0 would turn infinity to
// NaN.
template <class Real>
struct TapPair {
  int32_t indices[2];
  Real weights[2];

  TapPair(const AxisTaps& taps, int64_t output) {
    const int32_t first = taps.first[output];
    const double* given = &taps.weights[output * taps.width];
    indices[0] = first, indices[1] = first + 1 < taps.size ? first + 1 : 0;
    weights[0] = Real(given[0]), weights[1] = taps.count[output] > 1 ? Real(given[1]) : 0;
    if (weights[0] != 0 && weights[1] != 0) return;
    indices[0] = indices[1] = indices[weights[0] == 0];
    weights[0] = weights[1] = (weights[0] + weights[1]) / 2;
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
  explicit WideBilinear(const ScalePlan& plan) : plan_(plan) {
    for (int axis : {kHeight, kWidth})
      for (int64_t i = 0; i < plan.output.size[axis]; ++i) taps_[axis].emplace_back(plan.axes[axis], i);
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
      count == 2 ? write_rows<2>(upper, lower, rows, targets) : write_rows<1>(upper, lower, rows, targets);
    }
  }

  int64_t table_bytes() const override {
    return int64_t((taps_[kHeight].capacity() + taps_[kWidth].capacity()) * sizeof(TapPair<Real>));
  }

 private:
  using Real = RealOf<T>;
  static constexpr int kStep = kLanes<Real>, kUnrolled = std::max(kLineVectors, 2);
  static constexpr int64_t kPrefetchBytes = 1024;

  template <int Count>
  struct Weights {
    Vec<Real> of[Count][2];

    PYACL_INLINE explicit Weights(const TapPair<Real>* taps) {
      PYACL_UNROLL
      for (int i = 0; i < 2 * Count; ++i) of[i / 2][i % 2] = splat(taps[i / 2].weights[i % 2]);
    }

    PYACL_INLINE Vec<Real> blend(int output, Vec<Real> first, Vec<Real> second) const {
      return fma(second, of[output][1], first * of[output][0]);
    }
  };

  template <int Rows>
  PYACL_NOINLINE void write_rows(const T* upper, const T* lower, const TapPair<Real>* rows,
                                 T* const* starts) const {
    const int64_t inner = plan_.input.inner;
    const Weights<Rows> down(rows);
    T* targets[Rows];
    std::copy_n(starts, Rows, targets);
    const TapPair<Real>*column = taps_[kWidth].data(), *const end = column + taps_[kWidth].size();
    const auto write_pixels = [&](auto pixels) PYACL_INLINED {
      constexpr int kPixels = decltype(pixels)::value;
      const Weights<kPixels> across(column);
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
          prefetch_bytes<kPixels * kUnrolled * kStep * sizeof(T)>(target + kPixels * at, kPrefetchBytes);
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
  PerAxis<std::vector<TapPair<Real>>> taps_;
};

}  // namespace

bool suits_wide_bilinear(const ScalePlan& plan) {
  for (const ScalePass& pass : plan.passes)
    if (pass.axis == kDepth || plan.axes[pass.axis].width > 2 || !plan.axes[pass.axis].outside.empty())
      return false;
  if (plan.passes.size() != 2 || kind_along_rows(plan) != StageKind::lines) return false;
  if (plan.passes.front().axis == kHeight) return true;
  // Only floats may depart from the plan's order. Many rows from each pair, of few channels, are quicker in
  // it.
  const bool is_steep = plan.output.size[kHeight] > 4 * plan.input.size[kHeight];
  return is_float(plan.input.dtype) && !(is_steep && plan.input.inner < 4 * kLanes<float>);
}

std::unique_ptr<Kernel> configure_wide_bilinear(const ScalePlan& plan) {
  return with_type(plan.input.dtype, [&](auto tag) -> std::unique_ptr<Kernel> {
    using T = typename decltype(tag)::type;
    if constexpr (sizeof(T) == 2 || std::is_floating_point_v<T>)
      return std::make_unique<WideBilinear<T>>(plan);
    return nullptr;
  });
}

}  // namespace pyacl::cpu::PYACL_TARGET::real
