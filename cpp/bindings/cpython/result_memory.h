// The allocator that NumPy uses for our larger results.
#pragma once

#include "bindings/cpython/numpy.h"

namespace pyacl::bindings {

// An allocator whose blocks start on a cache line, so that no vector store straddles two. The
// last few large blocks that were freed are reused: fresh pages cost more than most kernels do.
PyDataMem_Handler* result_memory_handler();

// Makes the first writes to a large block cheaper, as NumPy does unless NUMPY_MADVISE_HUGEPAGE is 0.
void advise_huge_pages(void* block, size_t bytes);

}  // namespace pyacl::bindings
