// From YUV to RGB, as ByteLoops describes it.
#pragma once

#include "cpu/arrays/byte_pattern.h"

namespace pyacl::cpu::PYACL_TARGET {

YuvLoop yuv_loop(const Chroma& chroma, int64_t luma_step, int64_t chroma_step);

}  // namespace pyacl::cpu::PYACL_TARGET
