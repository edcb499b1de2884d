// Scale of every dtype wider than a byte, in float64.
#include "cpu/kernels.h"
#include "cpu/scalar/nodata_mean.h"
#include "cpu/scalar/scale_tiles.h"

namespace pyacl::cpu::scalar {
namespace {

class RealMath {
 public:
  using Value = double;

  // `lost` gathers what rounding took from `total`, so the error does not grow with the taps.
  struct Sum {
    double total, lost;
    double lowest, highest;  // of the taps; `lowest` is NaN if one is
  };

  explicit RealMath(const ScalePlan& plan) : plan_(plan) {}

  void load(const std::byte* elements, int64_t count, Value* values) const {
    with_type(plan_.input.dtype, [&](auto tag) {
      const auto* typed = reinterpret_cast<const typename decltype(tag)::type*>(elements);
      for (int64_t k = 0; k < count; ++k) values[k] = double(typed[k]);
    });
  }

  Sum start(const ScalePass& pass, int64_t output) const {
    const double outside = plan_.axes[pass.axis].outside_of(output);
    if (outside == 0) return {0, 0, INFINITY, -INFINITY};
    return {outside * plan_.border_value, 0, plan_.border_value, plan_.border_value};
  }

  void add(const ScalePass& pass, int64_t tap, const Value* values, int64_t count, Sum* sums) const {
    const double weight = plan_.axes[pass.axis].weights[tap];
    if (weight == 0) return;
    for (int64_t k = 0; k < count; ++k) {
      const double term = weight * values[k], total = sums[k].total + term, taken = total - sums[k].total;
      sums[k] = {total, sums[k].lost + ((sums[k].total - (total - taken)) + (term - taken)),
                 values[k] < sums[k].lowest || std::isnan(values[k]) ? values[k] : sums[k].lowest,
                 std::max(sums[k].highest, values[k])};
    }
  }

  Value finish(const ScalePass&, Sum sum) const {
    const double total = std::isfinite(sum.lost) ? sum.total + sum.lost : sum.total;
    if (!plan_.is_mean) return total;
    if (sum.lowest == sum.highest) return sum.lowest;
    // Rounding alone could take a mean of the largest finite values to infinity.
    if (plan_.has_negative_weights() || std::isnan(total)) return total;
    return std::clamp(total, sum.lowest, sum.highest);
  }

  void store(const Value* values, int64_t count, std::byte* elements) const {
    with_type(plan_.output.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      for (int64_t k = 0; k < count; ++k) reinterpret_cast<T*>(elements)[k] = narrow<T>(values[k]);
    });
  }

 private:
  template <class T>
  T narrow(double value) const {
    if constexpr (std::is_integral_v<T>) {
      const Requant& requant = plan_.requant;
      return requant.changes_values() ? requant.store<T>(value - requant.input_zero, Rounding::half_even)
                                      : saturate<T>(std::nearbyint(value));
    } else if constexpr (is_half_v<T>) {
      return T(float(value));
    } else {
      return T(value);
    }
  }

  const ScalePlan& plan_;
};

// With missing values. A unit is a row.
class NodataScale : public Kernel {
 public:
  explicit NodataScale(const ScalePlan& plan) : plan_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = 5 * double(plan.input.elements() + plan.output.elements()) / double(units);
  }

  void run(const Buffers& buffers, Range rows) const override {
    const Tensor& output = plan_.output;
    const int size = size_of(output.dtype);
    for (int64_t index = rows.begin; index < rows.end; ++index) {
      const RowCursor row(output, index);
      for (int64_t i = 0; i < output.row_length(); ++i) {
        const Element result = mean_at(buffers.input, row, i / output.inner, i % output.inner);
        std::memcpy(row.in<std::byte>(buffers.output) + i * size, &result.bits, size);
      }
    }
  }

 private:
  Element mean_at(const View& input, const RowCursor& row, int64_t x, int64_t channel) const {
    const AxisTaps &deep = plan_.axes[kDepth], &down = plan_.axes[kHeight], &across = plan_.axes[kWidth];
    const int size = size_of(plan_.input.dtype);
    NodataMean mean(plan_);
    mean.add(either(either(deep.outside_of(row.depth), down.outside_of(row.height)), across.outside_of(x)),
             plan_.border_element);
    deep.for_each_tap(row.depth, [&](int64_t depth, double of_slice) {
      down.for_each_tap(row.height, [&](int64_t height, double of_row) {
        const std::byte* const items = input.row<std::byte>(row.outer, depth, height);
        poll_interrupt(across.width);
        across.for_each_tap(x, [&](int64_t column, double weight) {
          mean.add(of_slice * of_row * weight, items + (column * plan_.input.inner + channel) * size);
        });
      });
    });
    return mean.result();
  }

  const ScalePlan& plan_;
};

}  // namespace

KernelPtr nodata_scale(const ScalePlan& plan) {
  return plan.nodata ? std::make_unique<NodataScale>(plan) : nullptr;
}

KernelPtr real_scale(const ScalePlan& plan) {
  assert(plan.arithmetic == Arithmetic::real && plan.input.dtype == plan.output.dtype);
  return std::make_unique<TiledScale<RealMath>>(plan);
}

}  // namespace pyacl::cpu::scalar
