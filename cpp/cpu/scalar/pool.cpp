// Pooling by its definition: every tap of every window.
#include "cpu/scalar/pool.h"

#include <utility>

#include "cpu/common/row_chunks.h"
#include "cpu/kernels.h"
#include "cpu/scalar/pool_reducers.h"

namespace pyacl::cpu::scalar {
namespace {

struct Tap {
  const std::byte* element;
  int64_t index;
};

// A reducer with its element type hidden, so that the walk over windows is compiled once.
struct AnyReducer {
  virtual ~AnyReducer() = default;
  virtual void add(const Tap* taps, int count) = 0;

  // Adds `outside` taps of the constant border, stores the result and starts afresh. Returns its index.
  virtual int64_t finish(int64_t outside, int64_t divisor, std::byte* result) = 0;
};

template <class T, class Reducer>
class TypedReducer : public AnyReducer {
 public:
  explicit TypedReducer(const PoolPlan& plan) : plan_(plan), reducer_{plan} { reducer_.reset(); }

  void add(const Tap* taps, int count) override {
    for (int i = 0; i < count; ++i) add(*reinterpret_cast<const T*>(taps[i].element), 1, taps[i].index);
  }

  int64_t finish(int64_t outside, int64_t divisor, std::byte* result) override {
    if (outside > 0) add(plan_.border_value.template as<T>(), outside, 0);
    const int64_t count = divisor - std::exchange(missing_, 0);
    const Element element = count == 0 ? plan_.nodata->output : reducer_.result(count);
    std::memcpy(result, &element.bits, size_of(plan_.output.dtype));
    int64_t index = 0;
    if constexpr (std::is_same_v<Reducer, Extremum<T>>) index = reducer_.index;
    reducer_.reset();
    return index;
  }

 private:
  void add(T value, int64_t times, int64_t index) {
    if (plan_.nodata && plan_.nodata->marks(Element::of(value))) {
      missing_ += times;
    } else {
      reducer_.add(value, times, index);
    }
  }

  const PoolPlan& plan_;
  Reducer reducer_;
  int64_t missing_ = 0;
};

AnyReducer* new_reducer(const PoolPlan& plan) {
  return with_type(plan.input.dtype, [&](auto tag) -> AnyReducer* {
    using T = typename decltype(tag)::type;
    switch (plan.statistic) {
      case Statistic::extremum: return new TypedReducer<T, Extremum<T>>(plan);
      case Statistic::mean:
        if constexpr (std::is_integral_v<T>) {
          if (!plan.squares) return new TypedReducer<T, IntegerMean<T>>(plan);
        }
        return new TypedReducer<T, RealMean<T>>(plan);
      case Statistic::median: return new TypedReducer<T, Median<T>>(plan);
      case Statistic::spread: return new TypedReducer<T, Spread<T>>(plan);
      case Statistic::majority:
        if constexpr (std::is_integral_v<T>) return new TypedReducer<T, Majority<T>>(plan);
    }
    throw std::logic_error("the plan refuses a majority of floats");
  });
}

class PoolKernel : public Kernel {
 public:
  explicit PoolKernel(const PoolPlan& plan)
      : plan_(plan), chunks_(plan.output, plan.output.row_length(), 65536 / plan.window_taps()) {
    units = chunks_.units();
    unit_nanoseconds = chunks_.mean_length() * (10 + 2 * double(plan.window_taps()));
  }

  void run(const Buffers& buffers, Range range) const override {
    const std::unique_ptr<AnyReducer> reducer(new_reducer(plan_));
    chunks_.for_each(
        range, [&](const RowCursor& row, Range elements) { run_row(buffers, row, elements, *reducer); });
  }

  void run_row(const Buffers& buffers, const RowCursor& row, Range elements, AnyReducer& reducer) const {
    const auto& [depth, height, width] = plan_.axes;
    const int64_t inner = plan_.input.inner, size = size_of(plan_.input.dtype);
    const Window slices = depth.reads(row.depth), rows = height.reads(row.height);
    const int64_t row_divisor = depth.divisor(row.depth) * height.divisor(row.height);

    int64_t x = elements.begin / inner, channel = elements.begin % inner;
    for (int64_t i = elements.begin; i < elements.end; ++i) {
      const Window columns = width.reads(x);
      Tap taps[64];
      int count = 0;
      for (int64_t kd = 0; kd < slices.count; ++kd) {
        const int64_t d = depth.source(slices.start + kd * depth.dilation);
        for (int64_t kh = 0; kh < rows.count; ++kh) {
          const int64_t h = height.source(rows.start + kh * height.dilation);
          const std::byte* input = buffers.input.row<std::byte>(row.outer, d, h) + channel * size;
          const int64_t row_index = plan_.index_origin + d * plan_.index_steps[0] + h * plan_.index_steps[1];
          for (int64_t kw = 0; kw < columns.count; ++kw) {
            const int64_t w = width.source(columns.start + kw * width.dilation);
            taps[count++] = {input + w * inner * size, row_index + w * plan_.index_steps[kWidth]};
            if (count < int{std::size(taps)}) continue;
            poll_interrupt(count);
            reducer.add(taps, std::exchange(count, 0));
          }
        }
      }
      reducer.add(taps, count);
      const int64_t divisor = row_divisor * width.divisor(x);
      const int64_t outside = divisor - slices.count * rows.count * columns.count;
      const int64_t index = reducer.finish(
          outside, divisor, row.in<std::byte>(buffers.output) + i * size_of(plan_.output.dtype));
      if (plan_.with_indices()) plan_.store_index(row.in<std::byte>(buffers.indices), i, index);
      if (++channel == inner) {
        channel = 0;
        ++x;
      }
    }
  }

 private:
  const PoolPlan& plan_;
  RowChunks chunks_;
};

}  // namespace

KernelPtr pool_by_taps(const PoolPlan& plan) { return std::make_unique<PoolKernel>(plan); }

void pool_box(const PoolPlan& plan, const Buffers& buffers, const pool::Box& box) {
  const PoolKernel kernel(plan);
  const std::unique_ptr<AnyReducer> reducer(new_reducer(plan));
  const auto& [slices, rows, columns] = box.ranges;
  const int64_t inner = plan.input.inner;
  RowCursor row(plan.output, 0);
  for (row.outer = box.planes.begin; row.outer < box.planes.end; ++row.outer) {
    for (row.depth = slices.begin; row.depth < slices.end; ++row.depth) {
      for (row.height = rows.begin; row.height < rows.end; ++row.height) {
        for (int64_t x = columns.begin; x < columns.end; ++x)
          kernel.run_row(buffers, row, {x * inner + box.channels.begin, x * inner + box.channels.end},
                         *reducer);
      }
    }
  }
}

}  // namespace pyacl::cpu::scalar
