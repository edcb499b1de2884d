// Every kernel, as a function that configures it for a plan, or returns null to decline the plan.
// kernel_table.cpp puts them in order. Each may count on the wrappers above it to have taken their plans.
#pragma once

#include "cpu/arrays/byte_pattern.h"
#include "cpu/kernel.h"
#include "plan/any_plan.h"
#include "plan/preprocess.h"

namespace pyacl::cpu {

KernelPtr pool_min_valid(const PoolPlan& plan);
KernelPtr ranked_pool(const PoolPlan& plan);
KernelPtr median_mean(const PoolPlan& plan);
KernelPtr tallied_majority(const PoolPlan& plan);
KernelPtr unpool(const UnpoolPlan& plan);
KernelPtr pad(const PadPlan& plan);

KernelPtr clipped_scale(const ScalePlan& plan);
KernelPtr scale_min_valid(const ScalePlan& plan);
KernelPtr masked_scale(const ScalePlan& plan);
KernelPtr staged_scale(const ScalePlan& plan);
KernelPtr tabulated_signal(const ScalePlan& plan);
KernelPtr wide_conversion(const ConversionPlan& plan);

// Plain loops, of which one takes any plan.
namespace scalar {

KernelPtr pool_by_taps(const PoolPlan& plan);
KernelPtr max_pool_backward(const MaxBackwardPlan& plan);
KernelPtr tallied_votes(const ScalePlan& plan);
KernelPtr nearest_scale(const ScalePlan& plan);
KernelPtr fixed_scale(const ScalePlan& plan);
KernelPtr nodata_scale(const ScalePlan& plan);
KernelPtr real_scale(const ScalePlan& plan);
KernelPtr elementwise(const ElementwisePlan& plan);
KernelPtr conversion(const ConversionPlan& plan);
ByteLoops byte_loops();

}  // namespace scalar

#if defined(PYACL_TARGET) && !defined(PYACL_TARGET_SCALAR)
namespace PYACL_TARGET {

KernelPtr pool_planes_as_channels(const PoolPlan& plan);
KernelPtr sliding_indices(const PoolPlan& plan);
KernelPtr channel_indices(const PoolPlan& plan);
KernelPtr row_indices(const PoolPlan& plan);
KernelPtr long_indices(const PoolPlan& plan);
KernelPtr vector_majority(const PoolPlan& plan);
KernelPtr interior_median(const PoolPlan& plan);
KernelPtr square_median(const PoolPlan& plan);
KernelPtr network_median(const PoolPlan& plan);
KernelPtr sliding_median(const PoolPlan& plan);
KernelPtr selected_median(const PoolPlan& plan);
KernelPtr small_spread(const PoolPlan& plan);
KernelPtr block_spread(const PoolPlan& plan);
KernelPtr pooled_spread(const PoolPlan& plan);
KernelPtr max_pool_backward(const MaxBackwardPlan& plan);

KernelPtr voting_scale(const ScalePlan& plan);
KernelPtr rgba_scale(const ScalePlan& plan);
KernelPtr nearest_signal(const ScalePlan& plan);
KernelPtr weighted_signal(const ScalePlan& plan);
KernelPtr signal_adjoint(const ScalePlan& plan);
KernelPtr nearest_rows(const ScalePlan& plan);
KernelPtr nearest_slices(const ScalePlan& plan);
KernelPtr nearest_shuffle(const ScalePlan& plan);
KernelPtr nearest_pixels(const ScalePlan& plan);
KernelPtr scale_by_blocks(const ScalePlan& plan);
KernelPtr doubling_scale(const ScalePlan& plan);
KernelPtr scale_planes_as_channels(const ScalePlan& plan);
KernelPtr fixed_scale(const ScalePlan& plan);
KernelPtr nodata_scale(const ScalePlan& plan);
KernelPtr wide_bilinear(const ScalePlan& plan);
KernelPtr real_scale(const ScalePlan& plan);

KernelPtr elementwise(const ElementwisePlan& plan);
KernelPtr conversion(const ConversionPlan& plan);
ByteLoops byte_loops();

}  // namespace PYACL_TARGET
#endif

}  // namespace pyacl::cpu
