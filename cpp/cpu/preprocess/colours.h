// The loops of ByteLoops that know what a pixel's channels mean.
#pragma once

#include "cpu/arrays/byte_pattern.h"

namespace pyacl::cpu::PYACL_TARGET {

YuvLoop yuv_loop(int64_t luma_step, int64_t chroma_step, int column_shift);

int64_t weigh_by_alpha(bool multiplies, int64_t channels, const uint8_t* source, uint8_t* target,
                       int64_t bytes);

}  // namespace pyacl::cpu::PYACL_TARGET
