// From any dtype to any other.
#pragma once

#include <cstddef>

#include "core/dtype.h"

namespace pyacl::cpu::PYACL_TARGET {

// As ByteLoops::cast describes it.
void cast(DType from, const std::byte* source, DType to, std::byte* target, int64_t count);

}  // namespace pyacl::cpu::PYACL_TARGET
