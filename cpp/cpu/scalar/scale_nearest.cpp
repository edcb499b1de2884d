// Nearest-neighbour scale of every dtype. A unit is a row of the output.
#include "cpu/kernels.h"
#include "plan/scale.h"

namespace pyacl::cpu::scalar {
namespace {

class NearestScale : public Kernel {
 public:
  explicit NearestScale(const ScalePlan& plan) : plan_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = double(plan.output.row_length());
  }

  void run(const Buffers& buffers, Range rows) const override {
    const Requant& requant = plan_.requant;
    if (!requant.changes_values()) {
      return with_bits(plan_.input.dtype, [&](auto tag) {
        pick<typename decltype(tag)::type>(buffers, rows, [](auto element) { return element; });
      });
    }
    with_type(plan_.input.dtype, [&](auto tag) {
      using T = typename decltype(tag)::type;
      if constexpr (std::is_integral_v<T> && sizeof(T) <= 2) {
        using Real = std::conditional_t<sizeof(T) == 1, float, double>;
        pick<T>(buffers, rows, [&](T element) {
          return requant.store<T>(Real(element) - Real(requant.input_zero), Rounding::half_even);
        });
      }
    });
  }

 private:
  template <class T, class Convert>
  void pick(const Buffers& buffers, Range rows, const Convert& convert) const {
    const int64_t inner = plan_.input.inner;
    RowCursor cursor(plan_.output, rows.begin);
    for (int64_t row = rows.begin; row < rows.end; ++row, cursor.advance(plan_.output)) {
      const T* source = buffers.input.row<const T>(cursor.outer, plan_.axes[kDepth].first[cursor.depth],
                                                   plan_.axes[kHeight].first[cursor.height]);
      T* result = cursor.in<T>(buffers.output);
      for (int64_t column : plan_.axes[kWidth].first)
        for (int64_t channel = 0; channel < inner; ++channel)
          *result++ = convert(source[column * inner + channel]);
    }
  }

  const ScalePlan& plan_;
};

}  // namespace

KernelPtr nearest_scale(const ScalePlan& plan) {
  return plan.arithmetic == Arithmetic::nearest ? std::make_unique<NearestScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu::scalar
