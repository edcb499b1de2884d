#include "cpu/wrappers/tabulated_signal.h"

#include "cpu/select.h"
#include "cpu/targets.h"

namespace pyacl::cpu {
namespace {

class TabulatedSignal : public Kernel {
 public:
  explicit TabulatedSignal(const ScalePlan& plan) : plan_(plan.tabulated()), kernel_(configure(plan_)) {
    units = kernel_->units;
    unit_nanoseconds = kernel_->unit_nanoseconds;
    name = kernel_->name;
  }

  void run(const Buffers& buffers, Range range) const override { kernel_->run(buffers, range); }
  int64_t table_bytes() const override { return plan_.table_bytes() + kernel_->table_bytes(); }

 private:
  ScalePlan plan_;
  std::unique_ptr<Kernel> kernel_;
};

}  // namespace

std::unique_ptr<Kernel> tabulated_signal(const ScalePlan& plan) {
  return std::make_unique<TabulatedSignal>(plan);
}

KernelTable<ScalePlan> scalar::signal_scale_kernels() {
  return {{"scale_signal", [](const ScalePlan&) { return true; }, tabulated_signal}};
}

}  // namespace pyacl::cpu
