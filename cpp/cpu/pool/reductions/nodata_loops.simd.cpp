#include "cpu/pool/reductions/converting.h"
#include "cpu/pool/reductions/nodata_blocks.h"
#include "cpu/pool/reductions/nodata_policies.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

template <class T, bool MissesNan>
void finish_reals(const std::byte* bytes, const std::byte*, Element, int64_t elements, std::byte* results,
                  const Constants& constants) {
  const NodataReals<T, MissesNan> policy(constants);
  const T* totals = reinterpret_cast<const T*>(bytes);
  for (int64_t i = 0; i < elements; i += kLanes<T>, totals += 2 * kLanes<T>) {
    const Vec<T> low = load(totals), high = load(totals + kLanes<T>);
    policy.finish(reinterpret_cast<T*>(results) + i,
                  {every_second<0>(low, high), every_second<1>(low, high)});
  }
}

template <class T, class Total>
void finish_levels(const std::byte* bytes, const std::byte*, Element, int64_t elements, std::byte* results,
                   const Constants& constants) {
  const NodataLevels<T, Total> policy(constants);
  for (int64_t i = 0; i < elements; i += kLanes<T>) {
    const auto means = [&](int v) PYACL_INLINED {
      return policy.mean_of(load(reinterpret_cast<const Total*>(bytes) + i + v * kLanes<Total>));
    };
    if constexpr (sizeof(Total) == 2 * sizeof(T)) {
      store(results + i * sizeof(T), narrow<T>(means(0), means(1)));
    } else {
      store(results + i, narrow<T>(narrow<int16_t>(means(0), means(1)), narrow<int16_t>(means(2), means(3))));
    }
  }
}

template <class Policy, int... Kernels>
decltype(Reduction::fused) sliding_strips() {
  return {pool::FusedLoops{Kernels, 1, nullptr, strips_loop<Policy, Kernels, 1>}...};
}

template <class T>
void add_real_loops(Reduction& reduction, const Nodata& nodata) {
  reduction.constants.finishing.finish = nodata.is_nan() ? finish_reals<T, true> : finish_reals<T, false>;
  reduction.fused = nodata.is_nan() ? sliding_strips<NodataReals<T, true>, 3, 5>()
                                    : sliding_strips<NodataReals<T, false>, 3, 5>();
}

template <class T, class Total, int... Kernels>
void add_level_loops(Reduction& reduction) {
  reduction.constants.finishing.finish = finish_levels<T, Total>;
  reduction.fused = sliding_strips<NodataLevels<T, Total>, Kernels...>();
}

}  // namespace

void add_nodata_loops(Reduction& reduction, const PoolPlan& plan) {
  const DType dtype = plan.input.dtype;
  pool::Finishing& how = reduction.constants.finishing;
  if (plan.squares || plan.output.dtype != dtype) return;
  if (dtype == DType::f32) {
    add_real_loops<float>(reduction, *plan.nodata);
  } else if (dtype == DType::f64) {
    add_real_loops<double>(reduction, *plan.nodata);
  } else if (is_float(dtype) || plan.adds || how.real != DType::f32) {
    return;
  } else if (size_of(dtype) == 2) {
    add_level_loops<uint16_t, uint32_t, 3, 5>(reduction);
  } else if (how.total_size == 2) {
    add_level_loops<uint8_t, uint16_t, 3>(reduction);
  } else {
    add_level_loops<uint8_t, uint32_t, 5>(reduction);
  }
  how.real = dtype;
  reduction.blocks = nodata_blocks_loop(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
