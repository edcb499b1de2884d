#include "core/convert.h"
#include "cpu/pool/retry.h"
#include "cpu/targets.h"
#include "cpu/pool/reductions/reductions.h"
#include "cpu/pool/selection/load_tap.h"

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
  if (plan.rounding == Rounding::half_even) {
    constants.tie_mask = 1;
  } else if (plan.rounding == Rounding::half_away && is_signed_integer(plan.input.dtype)) {
    constants.tie_mask = uint32_t(-constants.lowest);
  } else {
    constants.tie_stays = 1;
  }
  return constants;
}

namespace {

std::optional<pool::Reduction> converting_reduction_for(const PoolPlan& plan, Care care) {
  const DType dtype = plan.input.dtype, output = plan.output.dtype;
  // Results pass through float64, which a few 64-bit markers would not survive.
  if (const auto& nodata = plan.nodata;
      nodata && !is_float(output) &&
      converted(nodata->output.as_double(output), output).bits != nodata->output.bits)
    return is_float(dtype) ? std::nullopt : converting_wide_reduction(plan);
  if (!is_float(dtype)) return converting_integer_reduction(plan, care);
  const bool only_adds = output == dtype && !plan.nodata;
  return only_adds && care == Care::quick ? float_mean_reduction(plan, care)
                                          : converting_float_reduction(plan, care);
}

std::optional<pool::Reduction> reduction_for(const PoolPlan& plan, Care care) {
  switch (plan.statistic) {
    case Statistic::extremum: return extremum_reduction(plan, care);
    case Statistic::mean: {
      if (plan.converts()) return converting_reduction_for(plan, care);
      auto reduction =
          is_float(plan.input.dtype) ? float_mean_reduction(plan, care) : integer_mean_reduction(plan);
      if (!reduction) reduction = double_mean_reduction(plan, care);
      return reduction ? reduction : wide_mean_reduction(plan);
    }
    case Statistic::majority: break;
  }
  return std::nullopt;
}

bool lacks_indices(const PoolPlan& plan) { return !plan.with_indices(); }

// The kernel that it wraps takes care of rare values.
std::unique_ptr<Kernel> configure_interleaved(const PoolPlan& plan) {
  const auto reduction = reduction_for(plan, Care::quick);
  return reduction ? pool::interleaved_kernel(plan, *reduction) : nullptr;
}

template <pool::Geometry geometry>
KernelEntry<PoolPlan> row(const char* family) {
  return {family, lacks_indices,
          [](const PoolPlan& plan) { return pool::configure(plan, geometry, reduction_for); }};
}

}  // namespace

KernelTable<PoolPlan> pool_kernels() {
  return {{"pool_indices", indices_fits, indices_kernel},
          {"pool_majority", majority_fits, majority_kernel},
          row<pool::global_kernel>("pool_global"),
          row<pool::global_channels_kernel>("pool_global_channels"),
          row<pool::signal_kernel>("pool_signal"),
          row<pool::channels_kernel>("pool_channels"),
          row<pool::channel_passes_kernel>("pool_channel_passes"),
          row<pool::halving_kernel>("pool_halving"),
          row<pool::strips_kernel>("pool_strips"),
          {"pool_interleaved", lacks_indices, configure_interleaved},
          row<pool::rolling_kernel>("pool_rolling"),
          row<pool::separable_kernel>("pool_separable")};
}

}  // namespace pyacl::cpu::PYACL_TARGET
