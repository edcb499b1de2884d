#include "cpu/pool/reductions/reductions.h"
#include "cpu/kernels.h"
#include "cpu/pool/retry.h"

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
  if (plan.nodata && !plan.nodata->survives_float64())
    return is_float(dtype) ? std::nullopt : converting_wide_reduction(plan);
  if (!is_float(dtype)) return converting_integer_reduction(plan, care);
  const bool only_adds = output == dtype && !plan.nodata;
  return only_adds && care == Care::quick ? float_mean_reduction(plan, care)
                                          : converting_float_reduction(plan, care);
}

}  // namespace

std::optional<pool::Reduction> reduction_for(const PoolPlan& plan, Care care) {
  switch (plan.statistic) {
    case Statistic::extremum: return extremum_reduction(plan, care);
    case Statistic::mean: {
      if (plan.converts()) return converting_reduction_for(plan, care);
      if (is_float(plan.input.dtype)) {
        const auto reduction = float_mean_reduction(plan, care);
        return reduction ? reduction : converting_float_reduction(plan, care);
      }
      auto reduction = integer_mean_reduction(plan);
      if (!reduction) reduction = double_mean_reduction(plan, care);
      return reduction ? reduction : wide_mean_reduction(plan);
    }
    case Statistic::majority:
    case Statistic::median:
    case Statistic::spread: break;
  }
  return std::nullopt;
}

}  // namespace pyacl::cpu::PYACL_TARGET
