#include "cpu/runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/error.h"
#include "cpu/kernel.h"
#include "cpu/runtime/float_state.h"
#include "cpu/runtime/openmp.h"
#include "cpu/tuning.h"

namespace pyacl::cpu {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// No range is longer, so that an interrupt is noticed.
constexpr double kRangeNanoseconds = 4e6;
constexpr auto kSpinTime = 200us;
constexpr auto kInterruptPeriod = 50ms;
constexpr int64_t kStepsPerPoll = 1 << 20;

std::atomic<bool (*)()> interrupt_check{nullptr};

thread_local struct {
  const std::atomic<bool>* loop_has_failed = nullptr;  // of the outermost loop that the thread is in
  bool is_uninterrupted = false;
  int64_t steps = 0;          // since the clock was last read
  Clock::time_point checked;  // or 0 before a call's first poll
} thread_state;

// glibc allocates a thread's variables on first use, and ends the process if it cannot. So a new worker uses
// them all, just after it has seen that there is room.
bool claim_thread_storage() noexcept {
  void* volatile room = std::malloc(256 << 10);
  if (!room) return false;
  std::free(room);
  try {
    scratch(0);
    throw std::bad_alloc();  // the C++ runtime has variables for exceptions
  } catch (const std::bad_alloc&) {
    return true;
  }
}

// Whether `done()` came true within kSpinTime.
template <class Predicate>
bool spin_until(Predicate done) {
  for (const auto stop = Clock::now() + kSpinTime; Clock::now() < stop; std::this_thread::yield()) {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
  }
  return false;
}

#ifdef __linux__
int current_core() { return sched_getcpu(); }

// Linux often wakes a thread on its waker's core, and is slow to part two that both keep busy.
void leave_core(int core) {
  cpu_set_t allowed, others;
  if (core < 0 || core != current_core() || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  others = allowed;
  CPU_CLR(core, &others);
  if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0) {
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
}
#else
int current_core() { return -1; }
void leave_core(int) {}
#endif

// One thread's units. It gets the same ones in each call, which keeps them in its cache; others
// take from them once they have finished their own.
struct alignas(128) Share {
  std::atomic<int64_t> next{0};
  int64_t end = 0;
};

class Loop {
 public:
  Loop(int64_t units, double unit_nanoseconds, RangeBody body, const void* context)
      : units_(units), body_(body), context_(context) {
    unit_steps_ = int64_t(std::min(unit_nanoseconds, double(kStepsPerPoll))) + 1;
    longest_ = int64_t(std::clamp(kRangeNanoseconds / std::max(unit_nanoseconds, 1.0), 1.0, 1e15));
  }

  void split(Share* shares, int threads) {
    shares_ = shares;
    threads_ = threads;
    shortest_ = ceil_div(units_, threads == 1 ? 1 : threads * 8);
    for (int i = 0; i < threads; ++i) {
      shares[i].next.store(units_ / threads * i + units_ % threads * i / threads, std::memory_order_relaxed);
      shares[i].end = units_ / threads * (i + 1) + units_ % threads * (i + 1) / threads;
    }
  }

  int threads() const { return threads_; }

  // Thread 0 is the caller.
  void work(int thread) noexcept {
    const DefaultFloatModes modes;
    guarded([&] {
      for (int i = 0; i < threads_; ++i) {
        for (Range range; take(shares_[(thread + i) % threads_], range);) {
          body_(context_, range);
          poll_interrupt(range.size() * unit_steps_);
        }
      }
    });
  }

  // Runs `body` as a part of the loop, which keeps the first exception.
  template <class Body>
  void guarded(const Body& body) noexcept {
    const std::atomic<bool>* const outer = thread_state.loop_has_failed;
    if (!outer) thread_state.loop_has_failed = &failed_;
    try {
      body();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    thread_state.loop_has_failed = outer;
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  // Half of what is left: few ranges, as kernels pay to start each, and short ones at the end.
  bool take(Share& share, Range& range) {
    range.begin = share.next.load(std::memory_order_relaxed);
    do {
      const int64_t left = share.end - range.begin;
      if (left <= 0 || failed_.load(std::memory_order_relaxed)) return false;
      range.end = range.begin + std::min({std::max(left / 2, shortest_), longest_, left});
    } while (!share.next.compare_exchange_weak(range.begin, range.end, std::memory_order_relaxed));
    return true;
  }

  int64_t units_, unit_steps_, shortest_ = 1, longest_;
  RangeBody body_;
  const void* context_;
  Share* shares_ = nullptr;
  int threads_ = 1;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
};

// Never destroyed, and its threads are detached: nothing is left to join or to race with at exit.
class Pool {
 public:
  // Runs `loop` unless another thread is using the pool.
  bool try_run(Loop& loop, int threads) {
    if (is_busy_.exchange(true, std::memory_order_acquire)) return false;
    loop.split(shares_, grow(threads));
    loop_ = &loop;
    wake_children(0, loop.threads());
    loop.work(0);
    // Only workers that have entered are waited for: one that is slow to wake finds nothing to do.
    loop_ = nullptr;
    const auto all_left = [this] { return visitors_ == 0; };
    if (!spin_until(all_left)) {
      for (; !all_left(); std::this_thread::sleep_for(20us))
        loop.guarded([] { poll_interrupt(kStepsPerPoll); });
    }
    is_busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  enum class Birth { pending, failed, done };

  struct alignas(128) Worker {
    std::atomic<Birth> birth;
    std::atomic<bool> is_called{false}, is_asleep{false};
    std::atomic<int> waker_core{-1};
    std::mutex mutex;
    std::condition_variable bell;
  };

  // The threads that there are, up to `wanted`: the system may refuse more.
  int grow(int wanted) noexcept {
    if (started_ >= wanted) return wanted;
    sigset_t all, saved;  // signals stay with the program's own threads
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    try {
      for (; started_ < wanted; ++started_) {
        if (!workers_[started_]) workers_[started_] = new Worker;
        std::atomic<Birth>& birth = workers_[started_]->birth;
        birth = Birth::pending;
        std::thread(&Pool::serve, this, started_).detach();
        while (birth == Birth::pending) std::this_thread::yield();  // nothing else may take the room
        if (birth == Birth::failed) throw std::bad_alloc();
      }
    } catch (const std::exception&) {
      wanted = started_;
    }
    pthread_sigmask(SIG_SETMASK, &saved, nullptr);
    return wanted;
  }

  // Waking takes a system call, so the threads share that work as a tree.
  void wake_children(int thread, int threads) {
    for (int child = 3 * thread + 1; child <= 3 * thread + 3 && child < threads; ++child) {
      Worker& worker = *workers_[child];
      worker.waker_core.store(current_core(), std::memory_order_relaxed);
      worker.is_called = true;
      if (worker.is_asleep) {
        const std::lock_guard lock(worker.mutex);
        worker.bell.notify_one();
      }
    }
  }

  void serve(int thread) {
    Worker& self = *workers_[thread];
    const bool has_storage = claim_thread_storage();
    self.birth = has_storage ? Birth::done : Birth::failed;
    if (!has_storage) return;
    const auto is_called = [&self] { return self.is_called.load(); };
    while (true) {
      if (!spin_until(is_called)) {
        std::unique_lock lock(self.mutex);
        self.is_asleep = true;
        self.bell.wait(lock, is_called);
        self.is_asleep = false;
      }
      leave_core(self.waker_core.load(std::memory_order_relaxed));
      self.is_called = false;
      ++visitors_;
      if (Loop* loop = loop_; loop && thread < loop->threads()) {
        wake_children(thread, loop->threads());
        loop->work(thread);
      }
      --visitors_;
    }
  }

  std::atomic<bool> is_busy_{false};
  int started_ = 1;
  alignas(128) std::atomic<Loop*> loop_{nullptr};
  std::atomic<int> visitors_{0};
  Share shares_[kMaxThreads];
  Worker* workers_[kMaxThreads] = {};
};

std::atomic<Pool*> shared_pool{nullptr};

// A child has none of its parent's threads, so it starts a pool of its own.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { shared_pool = nullptr; });

Pool& pool() {
  Pool* current = shared_pool;
  if (current) return *current;
  Pool* fresh = new Pool;
  if (shared_pool.compare_exchange_strong(current, fresh)) return *fresh;
  delete fresh;
  return *current;
}

void run_on_borrowed_team(Loop& loop, int threads) {
  std::vector<Share> shares(threads);
  loop.split(shares.data(), threads);
  const auto member = [](void* context, int thread) {
    if (Loop* const shared = static_cast<Loop*>(context); thread < shared->threads()) shared->work(thread);
  };
  run_on_team(member, &loop);
}

}  // namespace

void set_interrupt_check(bool (*check)()) { interrupt_check = check; }

Uninterrupted::Uninterrupted() : was_(std::exchange(thread_state.is_uninterrupted, true)) {}
Uninterrupted::~Uninterrupted() { thread_state.is_uninterrupted = was_; }

void restart_interrupt_clock() { thread_state.checked = {}; }

void poll_interrupt(int64_t steps) {
  auto& state = thread_state;
  if ((state.steps += steps) < kStepsPerPoll) return;
  state.steps = 0;
  if (state.loop_has_failed && *state.loop_has_failed) throw Interrupted{};
  const auto now = Clock::now();
  if (state.checked == Clock::time_point{}) state.checked = now;
  if (now - state.checked < kInterruptPeriod || state.is_uninterrupted) return;
  state.checked = now;
  const HeldScratch kept;  // a signal's handler may run kernels of its own
  if (const auto check = interrupt_check.load(); check && check()) throw Interrupted{};
}

void parallel_for(int64_t units, double unit_nanoseconds, RangeBody body, const void* context) {
  if (units <= 0) return;
  const double worthwhile = double(units) * unit_nanoseconds / tuning::kThreadNanoseconds;
  const int team = borrowed_threads();
  const int threads =
      int(std::min({double(num_threads()), double(team ? team : kMaxThreads), double(units), worthwhile}));
  Loop loop(units, unit_nanoseconds, body, context);
  const bool is_shared = threads > 1 && !thread_state.loop_has_failed;
  if (is_shared && team) {
    run_on_borrowed_team(loop, threads);
  } else if (!is_shared || !pool().try_run(loop, threads)) {
    Share everything;
    loop.split(&everything, 1);
    loop.work(0);
  }
  loop.rethrow();
}

}  // namespace pyacl::cpu
