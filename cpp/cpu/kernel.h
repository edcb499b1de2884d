// A CPU kernel, configured for one plan.
#pragma once

#include <cassert>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "cpu/runtime/scratch.h"
#include "cpu/runtime/thread_pool.h"
#include "cpu/tuning.h"

namespace pyacl::cpu {

// A kernel cuts its output into units, such as rows or strips, and computes any range of them. It
// knows nothing of threads, is immutable, and gives the same bits however the units are grouped.
// Where a unit's time has no bound, it calls poll_interrupt as it goes.
// It refers to its plan, which is never empty. It asserts its preconditions, which only sanitized builds
// check. Only a kernel of a single unit may spread phases of its own, of a fixed split, with parallel_for.
class Kernel {
 public:
  virtual ~Kernel() = default;

  // Throws if the data itself is refused. Called once, before anything is written.
  virtual void check(const Buffers&) const {}

  virtual void run(const Buffers& buffers, Range units) const = 0;

  // Memory held in tables, for the plan cache's budget.
  virtual int64_t table_bytes() const { return 0; }

  int64_t units = 0;
  int64_t rows_per_unit = 1;    // of a scale: unit u of one plane writes these output rows, and no others
  double unit_nanoseconds = 0;  // a rough guess, which decides how many threads are worth waking
  std::string name;
};

using KernelPtr = std::unique_ptr<Kernel>;

}  // namespace pyacl::cpu
