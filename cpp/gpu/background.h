// The thread that compiles while calls go on.
#pragma once

#include <functional>

namespace pyacl::gpu {

// Runs `task`, which must not throw, after those before it. An urgent one goes first.
void run_in_background(std::function<void()> task, bool is_urgent);

// Waits for every task; or with `drops_queued` only for the one that has begun.
void finish_background(bool drops_queued);

}  // namespace pyacl::gpu
