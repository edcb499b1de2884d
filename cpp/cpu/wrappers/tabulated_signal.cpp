// A signal, by way of the table that its rule stands for.
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

class TabulatedSignal : public Kernel {
 public:
  explicit TabulatedSignal(const ScalePlan& plan) : table_(plan.tabulated()) {
    units = table_.kernel->units;
    unit_nanoseconds = table_.kernel->unit_nanoseconds;
    name = table_.kernel->name;
  }

  void run(const Buffers& buffers, Range range) const override { table_.kernel->run(buffers, range); }

  int64_t table_bytes() const override { return table_.table_bytes(); }

 private:
  Wrapped<ScalePlan> table_;
};

}  // namespace

KernelPtr tabulated_signal(const ScalePlan& plan) {
  return plan.ruled_axis() != ScalePlan::kNoRuledAxis ? std::make_unique<TabulatedSignal>(plan) : nullptr;
}

}  // namespace pyacl::cpu
