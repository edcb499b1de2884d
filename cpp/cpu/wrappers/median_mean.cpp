// A median that is more than one of its taps: the two middle ones, and then their mean. Blocks keeps that
// small.
#include "cpu/kernels.h"
#include "cpu/select.h"

namespace pyacl::cpu {
namespace {

class MedianMean : public Kernel {
 public:
  explicit MedianMean(const PoolPlan& plan) : middles_(plan.middles()), mean_(plan.mean_of_middles()) {
    units = 1;
    unit_nanoseconds = middles_.nanoseconds() + mean_.nanoseconds();
    name = middles_.kernel->name;
  }

  int64_t table_bytes() const override { return middles_.table_bytes() + mean_.table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    const HeldScratch memory(mean_.plan.input.bytes());
    const View pairs = View::dense(memory.at(0), mean_.plan.input);
    View lower = pairs;
    lower.row_stride *= 2;
    View upper = lower;
    upper.data += pairs.row_stride;
    cpu::run(*middles_.kernel, {buffers.input, lower, upper});
    cpu::run(*mean_.kernel, {pairs, buffers.output, {}});
  }

 private:
  Wrapped<PoolPlan> middles_, mean_;
};

}  // namespace

KernelPtr median_mean(const PoolPlan& plan) {
  return plan.averages_middles() ? std::make_unique<MedianMean>(plan) : nullptr;
}

}  // namespace pyacl::cpu
