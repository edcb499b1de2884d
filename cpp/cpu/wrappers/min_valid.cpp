// A plan with a MinValid: its results, of which those with too few taps are then overwritten. Blocks keeps
// that small.
#include "cpu/select.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

template <class PlanType>
class MinValidKernel : public Kernel {
 public:
  explicit MinValidKernel(const PlanType& plan)
      : min_valid_(*plan.min_valid), values_(plan.without_min_valid()), counting_(plan.counting()) {
    units = 1;
    unit_nanoseconds = values_.nanoseconds() + counting_.nanoseconds();
    name = values_.kernel->name;
  }

  int64_t table_bytes() const override { return values_.table_bytes() + counting_.table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    cpu::run(*values_.kernel, buffers);
    const Tensor &input = values_.plan.input, &output = values_.plan.output;
    const int64_t counts_offset = round_up(input.elements(), 64);
    const HeldScratch memory(counts_offset + counting_.plan.output.bytes());
    auto* const flags = reinterpret_cast<uint8_t*>(memory.at(0));
    const auto* const counts = reinterpret_cast<float*>(memory.at(counts_offset));
    read_runs(input, buffers.input, [&](const std::byte* items, int64_t before, int64_t count) {
      with_bits(input.dtype, [&](auto tag) {
        using Bits = typename decltype(tag)::type;
        map_elements(reinterpret_cast<const Bits*>(items), flags + before, count,
                     [is_missing = test_for<Bits>(min_valid_.nodata.missing), is_share = min_valid_.is_share](
                         Bits bits) { return uint8_t(is_missing(bits) == is_share); });
      });
    });
    cpu::run(*counting_.kernel,
             {View::dense(flags, counting_.plan.input), View::dense(counts, counting_.plan.output), {}});
    for_each_run(output, buffers.output, [&](std::byte* items, int64_t before, int64_t count) {
      with_bits(output.dtype, [&](auto tag) {
        using Bits = typename decltype(tag)::type;
        auto* const results = reinterpret_cast<Bits*>(items);
        map_elements(results, counts + before, results, count, [rule = min_valid_](Bits bits, float counted) {
          return rule.keeps(counted) ? bits : Bits(rule.nodata.output.bits);
        });
      });
    });
  }

 private:
  const MinValid& min_valid_;
  Wrapped<PlanType> values_, counting_;
};

}  // namespace

KernelPtr pool_min_valid(const PoolPlan& plan) {
  return plan.min_valid ? std::make_unique<MinValidKernel<PoolPlan>>(plan) : nullptr;
}

KernelPtr scale_min_valid(const ScalePlan& plan) {
  return plan.min_valid ? std::make_unique<MinValidKernel<ScalePlan>>(plan) : nullptr;
}

}  // namespace pyacl::cpu
