// The allocator that NumPy uses for our larger results.
#pragma once

#include "bindings/cpython/numpy.h"

namespace pyacl::bindings {

// Its blocks start on a cache line, so that no vector store straddles two. The
// last few large blocks that were freed are reused: fresh pages cost more than most kernels do.
PyDataMem_Handler* result_memory_handler();

}  // namespace pyacl::bindings
