// The allocator that NumPy uses for our larger results.
#pragma once

namespace pyacl::bindings {

// A PyDataMem_Handler. Its blocks start on a cache line, so that no vector store straddles two. The
// last few large blocks that were freed are reused: fresh pages cost more than most kernels do.
void* result_memory_handler();

}  // namespace pyacl::bindings
