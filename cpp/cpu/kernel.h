// A CPU kernel, configured for one plan.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace pyacl::cpu {

// A kernel cuts its output into units, such as rows or strips, and computes any range of them. It
// knows nothing of threads, is immutable, and gives the same bits however the units are grouped.
// Only a kernel of a single unit may spread phases of its own, of a fixed split, with parallel_for.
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

// A row of a kernel table. The first row that accepts a plan runs it, unless `configure` declines by
// returning null. Plans outlive their kernels, and kernels never see an empty tensor.
template <class PlanType>
struct KernelEntry {
  const char* family;
  bool (*accepts)(const PlanType&);
  std::unique_ptr<Kernel> (*configure)(const PlanType&);
};

template <class PlanType>
using KernelTable = std::vector<KernelEntry<PlanType>>;

// This thread's scratch memory, aligned to 64 bytes, with unspecified contents. It lasts until the
// next request for the same slot. Kernels keep under kScratchBudget by tiling. One that runs another
// kernel takes less than a megabyte more, as a wrapper.
enum class ScratchSlot { kernel, wrapper, caller };
constexpr int64_t kScratchBudget = 3 << 20;
std::byte* scratch(int64_t bytes, ScratchSlot slot = ScratchSlot::kernel);

}  // namespace pyacl::cpu
