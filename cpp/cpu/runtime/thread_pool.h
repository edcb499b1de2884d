// Spreads units of work over threads.
#pragma once

#include "core/tensor.h"

namespace pyacl::cpu {

constexpr int kMaxThreads = 1024;

// What set_num_threads last set. Failing that: PYACL_NUM_THREADS, OMP_NUM_THREADS, 1 in a worker
// process, or the cores that this process may use. A malformed PYACL_NUM_THREADS is a ValueError.
int num_threads();
void set_num_threads(int64_t count);

// Says that this process is one of several that share the cores. A forked child is taken for one.
void note_worker_process();

// `check` is called about every 50 ms of a long call, on the thread that made it. If it returns true, the
// call stops and throws Interrupted.
void set_interrupt_check(bool (*check)());

// Says that a call begins, so that a short one never checks.
void restart_interrupt_clock();

// For loops whose time has no bound: counts `steps` of about a nanosecond, and throws once the call is
// interrupted or has failed on another thread. parallel_for does so between its ranges.
void poll_interrupt(int64_t steps);

// While it lives, this thread does not check.
class Uninterrupted {
 public:
  Uninterrupted();
  ~Uninterrupted();

 private:
  bool was_;
};

using RangeBody = void (*)(const void* context, Range units);
void parallel_for(int64_t units, double unit_nanoseconds, RangeBody body, const void* context);

// Calls `body(Range)` on disjoint ranges that cover 0..units, and rethrows the first exception.
// Small loops, nested ones and those that find the pool busy run on the calling thread.
template <class Body>
void parallel_for(int64_t units, double unit_nanoseconds, const Body& body) {
  const RangeBody call = [](const void* context, Range range) {
    (*static_cast<const Body*>(context))(range);
  };
  parallel_for(units, unit_nanoseconds, call, &body);
}

}  // namespace pyacl::cpu
