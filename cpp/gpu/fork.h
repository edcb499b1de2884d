// A driver's threads do not survive a fork, and its locks and ours may have been held at that moment.
// So a child of a process that has used a driver takes no lock and releases nothing.
#pragma once

#include <atomic>

namespace pyacl::gpu {

inline std::atomic<bool> uses_opencl{false}, uses_cuda{false};

bool is_forked();
void refuse_if_forked();

}  // namespace pyacl::gpu
