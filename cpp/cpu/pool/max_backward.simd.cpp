// A maximum's gradient over pixels that fill vectors: each gathers from the few windows that cover it. A unit
// is a row.
#include "cpu/kernels.h"
#include "cpu/simd/simd.h"
#include "plan/adjoint.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

constexpr int kMostWindows = 32, kStep = kLanes<float>;

int64_t most_covering(const WindowAxis& axis) {
  return std::min(axis.outputs,
                  axis.is_adaptive() ? axis.outputs / axis.size + 2 : ceil_div(axis.span(), axis.stride));
}

PYACL_INLINE Vec<int32_t> load_marks(const uint8_t* marks) { return load_wide<int32_t>(marks); }
PYACL_INLINE Vec<int32_t> load_marks(const int64_t* marks) {
  return every_second<0>(as<int32_t>(load(marks)), as<int32_t>(load(marks + kStep / 2)));
}

template <class T, class Mark>
class Gather : public Kernel {
 public:
  explicit Gather(const MaxBackwardPlan& plan) : plan_(plan) {
    for (int64_t x = 0; x < plan.output.size[kWidth]; ++x)
      columns_.push_back(plan.axes[kWidth].covering({x, x + 1}));
    units = plan.output.rows();
    unit_nanoseconds = 0.2 * double(plan.output.row_length());
  }

  int64_t table_bytes() const override { return int64_t(columns_.size() * sizeof(Range)); }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t inner = plan_.input.inner;
    RowCursor at(plan_.output, range.begin);
    for (int64_t left = range.size(); left > 0; --left, at.advance(plan_.output)) {
      const Range slices = plan_.axes[kDepth].covering({at.depth, at.depth + 1}),
                  heights = plan_.axes[kHeight].covering({at.height, at.height + 1});
      Row rows[kMostWindows], *end = rows;
      for (int64_t z = slices.begin; z < slices.end; ++z)
        for (int64_t y = heights.begin; y < heights.end; ++y)
          *end++ = {buffers.input.row<T>(at.outer, z, y), buffers.indices.row<Mark>(at.outer, z, y)};
      auto mark = Mark(at.depth * plan_.index_steps[kDepth] + at.height * plan_.index_steps[kHeight]);
      T* pixel = at.in<T>(buffers.output);
      for (const Range columns : columns_) {
        const Windows windows{rows, end, columns.begin * inner, columns.end * inner, inner, int32_t(mark++)};
        int64_t channel = 0;
        for (; channel + 4 * kStep <= inner; channel += 4 * kStep) gather<4>(windows, channel, pixel);
        for (; channel < inner; channel += kStep) gather<1>(windows, std::min(channel, inner - kStep), pixel);
        pixel += inner;
      }
    }
  }

 private:
  struct Row {
    const T* values;
    const Mark* marks;
  };

  struct Windows {
    const Row *rows, *end;
    int64_t first, stop, step;  // along a row
    int32_t mark;
  };

  template <int Vectors>
  static PYACL_INLINE void gather(const Windows& windows, int64_t channel, T* pixel) {
    Vec<float> sums[Vectors] = {};
    for (const Row* row = windows.rows; row != windows.end; ++row) {
      for (int64_t at = windows.first + channel; at < windows.stop; at += windows.step) {
        PYACL_UNROLL
        for (int i = 0; i < Vectors; ++i) {
          const auto has_won = load_marks(row->marks + at + i * kStep) == windows.mark;
          sums[i] += as<float>(as<int32_t>(load_float(row->values + at + i * kStep)) & has_won);
        }
      }
    }
    prefetch_span<Vectors * kStep * sizeof(T)>(pixel + channel, tuning::kPrefetchFar);
    PYACL_UNROLL
    for (int i = 0; i < Vectors; ++i) store_float(pixel + channel + i * kStep, sums[i]);
  }

  const MaxBackwardPlan& plan_;
  std::vector<Range> columns_;  // the windows that cover each
};

bool accepts(const MaxBackwardPlan& plan) {
  double windows = 1;
  for (const WindowAxis& axis : plan.axes) windows *= double(most_covering(axis));
  const int64_t positions = plan.output.elements() / plan.output.outer / plan.output.inner;
  return positions <= INT32_MAX && plan.input.dtype != DType::f64 && plan.input.inner >= kStep &&
         windows <= kMostWindows &&
         plan.output.elements() <= tuning::kGatheredWindowUpTo * plan.input.elements();
}

template <class Mark>
KernelPtr configure_with(const MaxBackwardPlan& plan) {
  if (plan.input.dtype == DType::f16) return std::make_unique<Gather<Half, Mark>>(plan);
  if (plan.input.dtype == DType::bf16) return std::make_unique<Gather<BFloat16, Mark>>(plan);
  return std::make_unique<Gather<float, Mark>>(plan);
}

}  // namespace

KernelPtr max_pool_backward(const MaxBackwardPlan& plan) {
  if (!accepts(plan)) return nullptr;
  return plan.index_dtype == DType::u8 ? configure_with<uint8_t>(plan) : configure_with<int64_t>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
