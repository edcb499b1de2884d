// Compiled for each instruction set, the scalar one too. docs/architecture.md says what each row takes and
// what it gains.
#include "cpu/kernel_table.h"

#include <iterator>

#ifdef PYACL_TARGET_SCALAR
#define SIMD(configure) nullptr
#define SCALAR(configure) configure
#else
#include "cpu/pool/reductions/reductions.h"
#define SIMD(configure) configure
#define SCALAR(configure) nullptr
#endif

namespace pyacl::cpu::PYACL_TARGET {

constexpr Role wrapper = Role::wrapper, engine = Role::engine, special = Role::special;

constexpr KernelRow kRows[] = {
    {"pool_min_valid", wrapper, pool_min_valid},
    {"pool_ranked", wrapper, ranked_pool},
    {"pool_median_interior", special, SIMD(interior_median)},
    {"pool_median_mean", wrapper, SIMD(median_mean)},
    {"pool_global", special, SIMD(reducing<pool::global_kernel>)},
    {"pool_global_channels", special, SIMD(reducing<pool::global_channels_kernel>)},
    {"pool_signal", special, SIMD(reducing<pool::signal_kernel>)},
    {"pool_blocks", special, SIMD(reducing<pool::blocks_kernel>)},
    {"pool_channels", special, SIMD(reducing<pool::channels_kernel>)},
    {"pool_channel_passes", special, SIMD(reducing<pool::channel_passes_kernel>)},
    {"pool_strips", special, SIMD(reducing<pool::strips_kernel>)},
    {"pool_planes", special, SIMD(pool_planes_as_channels)},
    {"pool_running_sums", special, SIMD(reducing<pool::running_sums_kernel>)},
    {"pool_separable", engine, SIMD(reducing<pool::separable_kernel>)},
    {"pool_indices_sliding", special, SIMD(sliding_indices)},
    {"pool_indices_channels", special, SIMD(channel_indices)},
    {"pool_indices_rows", special, SIMD(row_indices)},
    {"pool_indices", engine, SIMD(long_indices)},
    {"pool_majority_small", special, SIMD(vector_majority)},
    {"pool_majority", engine, SIMD(tallied_majority)},
    {"pool_median_square", special, SIMD(square_median)},
    {"pool_median_small", special, SIMD(network_median)},
    {"pool_median_sliding", special, SIMD(sliding_median)},
    {"pool_median", engine, SIMD(selected_median)},
    {"pool_spread_small", special, SIMD(small_spread)},
    {"pool_spread_blocks", special, SIMD(block_spread)},
    {"pool_spread", engine, SIMD(pooled_spread)},
    {"pool", engine, SCALAR(pool_by_taps)},

    {"scale_clipped", wrapper, clipped_scale},
    {"scale_min_valid", wrapper, scale_min_valid},
    {"scale_votes", engine, SIMD(voting_scale)},
    {"scale_votes", engine, SCALAR(tallied_votes)},
    {"scale_masked", wrapper, masked_scale},
    {"scale_rgba", special, SIMD(rgba_scale)},
    {"scale_staged", wrapper, staged_scale},
    {"scale_signal_nearest", special, SIMD(nearest_signal)},
    {"scale_signal", special, SIMD(weighted_signal)},
    {"scale_signal_adjoint", special, SIMD(signal_adjoint)},
    {"scale_tabulated", wrapper, tabulated_signal},
    {"scale_nearest_rows", special, SIMD(nearest_rows)},
    {"scale_nearest_slices", special, SIMD(nearest_slices)},
    {"scale_nearest_shuffle", special, SIMD(nearest_shuffle)},
    {"scale_nearest", engine, SIMD(nearest_pixels)},
    {"scale_blocks", special, SIMD(scale_by_blocks)},
    {"scale_doubling", special, SIMD(doubling_scale)},
    {"scale_planes", special, SIMD(scale_planes_as_channels)},
    {"scale_fixed", engine, SIMD(fixed_scale)},
    {"scale_nodata", engine, SIMD(nodata_scale)},
    {"scale_bilinear_channels", special, SIMD(wide_bilinear)},
    {"scale_real", engine, SIMD(real_scale)},
    {"scale_nearest", engine, SCALAR(nearest_scale)},
    {"scale_fixed", engine, SCALAR(fixed_scale)},
    {"scale_nodata", engine, SCALAR(nodata_scale)},
    {"scale_real", engine, SCALAR(real_scale)},

    {"preprocess", engine, SIMD(conversion)},
    {"preprocess_wide", wrapper, SIMD(wide_conversion)},
    {"preprocess", engine, SCALAR(conversion)},

    {"elementwise", engine, elementwise},
    {"pad", engine, pad},
    {"unpool", engine, unpool},
    {"max_pool_backward_channels", special, SIMD(max_pool_backward)},
    {"max_pool_backward", engine, SCALAR(max_pool_backward)},
};

const KernelTable kTable{kRows, std::size(kRows), byte_loops};

}  // namespace pyacl::cpu::PYACL_TARGET
