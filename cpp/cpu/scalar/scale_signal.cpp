// A signal, by way of the table that its rule stands for.
#include "cpu/targets.h"
#include "plan/scale.h"

namespace pyacl::cpu::scalar {
namespace {

class TabulatedSignal : public Kernel {
 public:
  explicit TabulatedSignal(const ScalePlan& plan) : plan_(plan.tabulated()) {
    for (const auto& table : {nearest_scale_kernels(), fixed_scale_kernels(), real_scale_kernels()})
      if (table.back().accepts(plan_)) kernel_ = table.back().configure(plan_);
    units = kernel_->units;
    unit_nanoseconds = kernel_->unit_nanoseconds;
  }

  void run(const Buffers& buffers, Range range) const override { kernel_->run(buffers, range); }
  int64_t table_bytes() const override { return plan_.table_bytes(); }

 private:
  ScalePlan plan_;
  std::unique_ptr<Kernel> kernel_;
};

}  // namespace

KernelTable<ScalePlan> signal_scale_kernels() {
  return {{"scale_signal", [](const ScalePlan&) { return true; },
           [](const ScalePlan& plan) -> std::unique_ptr<Kernel> {
             return std::make_unique<TabulatedSignal>(plan);
           }}};
}

}  // namespace pyacl::cpu::scalar
