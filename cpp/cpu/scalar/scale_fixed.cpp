// 8-bit scale, word for word as ScalePass defines it.
#include "cpu/kernels.h"
#include "cpu/scalar/scale_tiles.h"

namespace pyacl::cpu::scalar {
namespace {

int64_t shift_rounded(int64_t value, int bits) { return (value + (int64_t{1} << bits >> 1)) >> bits; }

class FixedMath {
 public:
  using Value = int32_t;
  using Sum = int64_t;

  explicit FixedMath(const ScalePlan& plan) : plan_(plan), lift_(plan.input.dtype == DType::i8 ? 128 : 0) {}

  void load(const std::byte* elements, int64_t count, Value* values) const {
    for (int64_t k = 0; k < count; ++k) values[k] = int(elements[k]) ^ lift_;
  }

  Sum start(const ScalePass& pass, int64_t output) const { return pass.bias.empty() ? 0 : pass.bias[output]; }

  void add(const ScalePass& pass, int64_t tap, const Value* values, int64_t count, Sum* sums) const {
    const int64_t weight = pass.weights[tap];
    for (int64_t k = 0; k < count; ++k) sums[k] += shift_rounded(weight * values[k], pass.product_shift);
  }

  Value finish(const ScalePass& pass, Sum sum) const {
    const int64_t value = shift_rounded(sum, pass.shift);
    return Value(pass.clips ? std::clamp<int64_t>(value, 0, 255) : value);
  }

  void store(const Value* values, int64_t count, std::byte* elements) const {
    const Requant& requant = plan_.requant;
    if (!requant.changes_values()) {
      for (int64_t k = 0; k < count; ++k) elements[k] = std::byte(values[k] ^ lift_);
      return;
    }
    const float unit = std::ldexp(1.0f, -plan_.fraction_bits);
    for (int64_t k = 0; k < count; ++k) {
      const float centred =
          float(values[k] - (lift_ << plan_.fraction_bits)) * unit - float(requant.input_zero);
      elements[k] = lift_ ? std::byte(requant.store<int8_t>(centred, Rounding::half_even))
                          : std::byte(requant.store<uint8_t>(centred, Rounding::half_even));
    }
  }

 private:
  const ScalePlan& plan_;
  int lift_;  // from int8 to 0..255
};

}  // namespace

KernelPtr fixed_scale(const ScalePlan& plan) {
  return plan.arithmetic == Arithmetic::fixed ? std::make_unique<TiledScale<FixedMath>>(plan) : nullptr;
}

}  // namespace pyacl::cpu::scalar
