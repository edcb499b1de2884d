// Applies the taps of a block to pixels of many 8-bit channels, with vectors over those.
#pragma once

#include "cpu/scale/signal/weigher.h"

namespace pyacl::cpu::PYACL_TARGET::signal {

// The most roundings on the way from a product to its sum.
int64_t pixel_roundings(int64_t window);

// Both sides are dense, and are touched up to a vector past their ends.
void apply_to_pixels(const Weigher<float>& weigher, const OutputBlock<float>& block, int64_t count,
                     int64_t channels, const float* pixels, float* sums);

}  // namespace pyacl::cpu::PYACL_TARGET::signal
