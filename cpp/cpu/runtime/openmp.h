// Another library's OpenMP threads. They spin for milliseconds after each of its operators, on the cores that
// our pool would need, so a call between two of those runs on them instead.
#pragma once

namespace pyacl::cpu {

// Looks for the runtime among the dependencies of a library that is loaded.
void find_openmp(const char* library_path);

// From now on this thread's loops run on a team of that size, which must be the library's own: a runtime
// ends the threads that a smaller team leaves out. 0 is for our pool again.
void borrow_team(int threads);

// That size, or 0 if there is no runtime, or none that has survived a fork.
int borrowed_threads();

// Calls `body` on each thread of the team, with its number, and waits for all.
void run_on_team(void (*body)(void* context, int thread), void* context);

}  // namespace pyacl::cpu
