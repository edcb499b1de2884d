#include "cpu/pool/loops/make_reduction.h"
#include "cpu/pool/reductions/float_mean_policy.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/runtime/float_state.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

template <class T>
Reduction mean_of(const PoolPlan& plan) {
  constexpr Loops loops = std::is_same_v<T, double> ? Loops::most : Loops::all;
  constexpr Loops square_loops = std::is_same_v<T, float> ? Loops::all : Loops::few;
  const Constants constants = constants_for(plan);
  Reduction reduction{constants.squares ? make_reduction<FloatMean<T, true>, square_loops>(constants)
                                        : make_reduction<FloatMean<T, false>, loops>(constants)};
  if constexpr (sizeof(T) <= 4) {
    if (!plan.squares) reduction.blocks = wide_blocks_for<FloatMean<T, false>>(plan);
  }
  reduction.longest_chain = kLongestChain<T>;
  reduction.elements_are_totals = !is_half_v<T> && !plan.squares;
  if (plan.adds) reduction.divisor = [](int64_t) { return FloatMean<T, false>::divisor(1); };
  if (!std::is_same_v<T, Half>)
    reduction.retry_flags = kOverflowFlag | (constants.squares ? kUnderflowFlag : 0);
  return reduction;
}

}  // namespace

std::optional<Reduction> float_mean_reduction(const PoolPlan& plan, Care care) {
  if (care == Care::careful && plan.input.dtype != DType::f16) return std::nullopt;
  switch (plan.input.dtype) {
    case DType::f16: return mean_of<Half>(plan);
    case DType::bf16: return mean_of<BFloat16>(plan);
    case DType::f32: return mean_of<float>(plan);
    default: return mean_of<double>(plan);
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET
