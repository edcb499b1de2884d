// From YUV to RGB, as ByteLoops describes it.
#pragma once

#include "cpu/arrays/byte_pattern.h"

namespace pyacl::cpu::PYACL_TARGET {

YuvLoop yuv_loop(int64_t luma_step, int64_t chroma_step, int column_shift);

}  // namespace pyacl::cpu::PYACL_TARGET
