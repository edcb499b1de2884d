#include "cpu/pool/reductions/requantize.h"

#include "cpu/pool/reductions/reductions.h"
#include "cpu/simd/doubles.h"
#include "cpu/simd/rounding.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

// T is unsigned, and stands for its signed twin too.
template <class T>
void requantize(std::byte* elements, int64_t count, const pool::Constants& constants) {
  using Real = std::conditional_t<sizeof(T) == 1, float, double>;
  constexpr int lanes = kLanes<Real>;
  const Requantizer<Real> requantizer(constants.requant, constants.rounding, constants.lowest,
                                      constants.highest);
  const auto sign = int32_t(-constants.lowest), zero = sign + constants.requant.input_zero;
  const auto convert_vector = [&](T* items) PYACL_INLINED {
    if constexpr (sizeof(T) == 1) {
      store_narrow(
          items, round_to_int(requantizer(convert<float>((load_wide<int32_t>(items) ^ sign) - zero))) & 0xff);
    } else {
      store_half_vector(items,
                        convert<int32_t>(requantizer(to_double((load_half_vector(items) ^ sign) - zero))));
    }
  };
  T* items = reinterpret_cast<T*>(elements);
  for (; count >= lanes; count -= lanes, items += lanes) convert_vector(items);
  if (count == 0) return;
  T rest[lanes] = {};
  std::memcpy(rest, items, count * sizeof(T));
  convert_vector(rest);
  std::memcpy(items, rest, count * sizeof(T));
}

}  // namespace

decltype(pool::Reduction::requantize) requantize_loop(const PoolPlan& plan) {
  assert(size_of(plan.input.dtype) <= 2);
  return size_of(plan.input.dtype) == 1 ? requantize<uint8_t> : requantize<uint16_t>;
}

void requantize_picked(const PoolPlan& plan, void* elements, int64_t count) {
  if (plan.requant.changes_values())
    requantize_loop(plan)(static_cast<std::byte*>(elements), count, constants_for(plan));
}

}  // namespace pyacl::cpu::PYACL_TARGET
