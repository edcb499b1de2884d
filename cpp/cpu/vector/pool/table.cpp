#include "cpu/geometry/pool/drivers.h"
#include "cpu/runtime/float_state.h"
#include "cpu/targets.h"
#include "cpu/vector/pool/reductions.h"
#include "cpu/vector/pool/whole_windows.h"

namespace pyacl::cpu::PYACL_TARGET {

pool::Constants constants_for(const PoolPlan& plan) {
  pool::Constants constants;
  constants.squares = plan.squares;
  constants.requant = plan.requant;
  constants.rounding = plan.rounding;
  if (const DType dtype = plan.input.dtype; !is_float(dtype) && size_of(dtype) <= 4) {
    const int64_t values = int64_t{1} << 8 * size_of(dtype);
    constants.lowest = is_signed_integer(dtype) ? -values / 2 : 0;
    constants.highest = constants.lowest + values - 1;
  }
  return constants;
}

namespace {

std::optional<ChosenReduction> reduction_for(const PoolPlan& plan, Care care) {
  if (plan.with_indices()) return std::nullopt;
  if (!float_flags_work()) care = Care::careful;
  switch (plan.statistic) {
    case Statistic::extremum: return extremum_reduction(plan, care);
    case Statistic::mean: {
      const auto narrow =
          is_float(plan.input.dtype) ? float_mean_reduction(plan, care) : integer_mean_reduction(plan);
      return narrow ? narrow : double_mean_reduction(plan, care);
    }
    case Statistic::majority: break;
  }
  return std::nullopt;
}

template <auto fits, auto make, Care care = Care::quick>
KernelEntry<PoolPlan> driven(const char* family);

// For plans whose quick arithmetic does not fit a driver, or has raised a doubtful flag.
KernelTable<PoolPlan> careful_kernels() {
  return {driven<pool::global_fits, pool::global_kernel, Care::careful>("pool_global_careful"),
          driven<pool::channels_fits, pool::channels_kernel, Care::careful>("pool_channels_careful"),
          driven<pool::halving_fits, pool::halving_kernel, Care::careful>("pool_halving_careful"),
          driven<pool::separable_fits, pool::separable_kernel, Care::careful>("pool_separable_careful"),
          scalar::pool_kernels().back()};
}

template <auto fits, auto make, Care care>
KernelEntry<PoolPlan> driven(const char* family) {
  const auto accepts = [](const PoolPlan& plan) {
    const auto reduction = reduction_for(plan, care);
    return reduction && fits(plan, *reduction);
  };
  const auto configure = [](const PoolPlan& plan) {
    const ChosenReduction reduction = *reduction_for(plan, care);
    std::unique_ptr<Kernel> kernel = make(plan, reduction);
    kernel->doubtful_flags = reduction.doubtful_flags;
    kernel->careful_twin = [&plan] {
      const KernelTable<PoolPlan> table = careful_kernels();
      return std::find_if(table.begin(), table.end(), [&](const auto& entry) { return entry.accepts(plan); })
          ->configure(plan);
    };
    return kernel;
  };
  return {family, accepts, configure};
}

}  // namespace

KernelTable<PoolPlan> pool_kernels() {
  return {{"pool_indices", indices_fits, indices_kernel},
          {"pool_majority", majority_fits, majority_kernel},
          driven<pool::global_fits, pool::global_kernel>("pool_global"),
          driven<pool::global_fits, pool::global_kernel, Care::careful>("pool_global_careful"),
          driven<pool::channels_fits, pool::channels_kernel>("pool_channels"),
          driven<pool::halving_fits, pool::halving_kernel>("pool_halving"),
          driven<pool::strips_fits, pool::strips_kernel>("pool_strips"),
          driven<pool::separable_fits, pool::separable_kernel>("pool_separable"),
          driven<pool::separable_fits, pool::separable_kernel, Care::careful>("pool_separable_careful")};
}

}  // namespace pyacl::cpu::PYACL_TARGET
