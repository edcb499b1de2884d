#include "cpu/runtime/openmp.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

namespace pyacl::cpu {
namespace {

// GCC's entry point, which LLVM's and Intel's runtimes have too.
using Parallel = void (*)(void (*)(void*), void*, unsigned threads, unsigned flags);
using ThreadNumber = int (*)();

std::atomic<Parallel> parallel{nullptr};
std::atomic<ThreadNumber> thread_number{nullptr};
std::atomic<bool> is_forked{false};
thread_local int team_size = 0;

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

}  // namespace

void find_openmp(const char* library_path) {
  void* const library = dlopen(library_path, RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return;
  thread_number = reinterpret_cast<ThreadNumber>(dlsym(library, "omp_get_thread_num"));
  if (thread_number) parallel = reinterpret_cast<Parallel>(dlsym(library, "GOMP_parallel"));
}

void borrow_team(int threads) { team_size = threads; }

int borrowed_threads() { return parallel && !is_forked ? team_size : 0; }

void run_on_team(void (*body)(void* context, int thread), void* context) {
  auto member = [=] { body(context, thread_number.load()()); };
  parallel.load()([](void* call) { (*static_cast<decltype(member)*>(call))(); }, &member, unsigned(team_size),
                  0);
}

}  // namespace pyacl::cpu
