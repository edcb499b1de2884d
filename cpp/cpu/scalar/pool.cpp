// Pooling by its definition: every tap of every window.
#include "cpu/row_pieces.h"
#include "cpu/scalar/pool_reducers.h"
#include "cpu/targets.h"

namespace pyacl::cpu::scalar {
namespace {

template <class T, class Reducer>
class PoolKernel : public Kernel {
 public:
  explicit PoolKernel(const PoolPlan& plan)
      : plan_(plan), pieces_(plan.output, plan.output.row_length(), 65536 / plan.window_taps()) {
    units = pieces_.units();
    unit_nanoseconds = pieces_.mean_length() * (10 + 2 * double(plan.window_taps()));
  }

  void run(const Buffers& buffers, Range range) const override {
    Reducer reducer{plan_};
    pieces_.for_each(range,
                     [&](const RowCursor& row, Range elements) { run_row(buffers, row, elements, reducer); });
  }

 private:
  void run_row(const Buffers& buffers, const RowCursor& row, Range elements, Reducer& reducer) const {
    const auto& [depth, height, width] = plan_.axes;
    const Border border = plan_.border;
    const int64_t inner = plan_.input.inner;
    const Window slices = depth.reads(row.depth, border), rows = height.reads(row.height, border);
    const int64_t row_divisor = depth.divisor(row.depth, border) * height.divisor(row.height, border);

    int64_t x = elements.begin / inner, channel = elements.begin % inner;
    for (int64_t i = elements.begin; i < elements.end; ++i) {
      const Window columns = width.reads(x, border);
      reducer.reset();
      for (int64_t kd = 0; kd < slices.count; ++kd) {
        const int64_t d = source_index(slices.start + kd * depth.dilation, depth.size, border);
        for (int64_t kh = 0; kh < rows.count; ++kh) {
          const int64_t h = source_index(rows.start + kh * height.dilation, height.size, border);
          const T* input = buffers.input.row<T>(row.outer, d, h) + channel;
          const int64_t row_index = plan_.index_origin + d * plan_.index_steps[0] + h * plan_.index_steps[1];
          for (int64_t kw = 0; kw < columns.count; ++kw) {
            const int64_t w = source_index(columns.start + kw * width.dilation, width.size, border);
            reducer.add(input[w * inner], 1, row_index + w);
          }
        }
      }
      const int64_t divisor = row_divisor * (border == Border::constant ? width.window(x) : columns).count;
      const int64_t outside = divisor - slices.count * rows.count * columns.count;
      if (outside > 0) reducer.add(plan_.border_value.as<T>(), outside, 0);

      row.in<T>(buffers.output)[i] = reducer.result(divisor);
      if constexpr (std::is_same_v<Reducer, Extremum<T>>) {
        if (plan_.with_indices) row.in<int64_t>(buffers.indices)[i] = reducer.index;
      }
      if (++channel == inner) channel = 0, ++x;
    }
  }

  const PoolPlan& plan_;
  RowPieces pieces_;
};

std::unique_ptr<Kernel> configure_pool(const PoolPlan& plan) {
  return with_type(plan.input.dtype, [&](auto tag) -> std::unique_ptr<Kernel> {
    using T = typename decltype(tag)::type;
    if (plan.mode == PoolMode::max || plan.mode == PoolMode::min) {
      return std::make_unique<PoolKernel<T, Extremum<T>>>(plan);
    }
    if constexpr (std::is_integral_v<T>) {
      if (plan.mode == PoolMode::majority) return std::make_unique<PoolKernel<T, Majority<T>>>(plan);
      if (plan.mode == PoolMode::avg) return std::make_unique<PoolKernel<T, IntegerMean<T>>>(plan);
    }
    return std::make_unique<PoolKernel<T, RealMean<T>>>(plan);
  });
}

}  // namespace

KernelTable<PoolPlan> pool_kernels() {
  return {{"pool", [](const PoolPlan&) { return true; }, configure_pool}};
}

}  // namespace pyacl::cpu::scalar
