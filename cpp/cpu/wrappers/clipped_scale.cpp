// A scale whose results are clipped. Blocks keeps it small, so they are still in the cache.
#include "cpu/select.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

class ClippedScale : public Kernel {
 public:
  explicit ClippedScale(const ScalePlan& plan) : plan_(plan), unclipped_(plan.unclipped()) {
    units = 1;
    unit_nanoseconds = unclipped_.nanoseconds();
    name = unclipped_.kernel->name;
  }

  int64_t table_bytes() const override { return unclipped_.table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    cpu::run(*unclipped_.kernel, buffers);
    const Clip& clip = *plan_.clip;
    const int size = size_of(clip.dtype);
    for_each_run(plan_.output, buffers.output, [&](std::byte* results, int64_t, int64_t count) {
      for (int64_t i = loop_ ? loop_(clip, results, count) : 0; i < count; ++i) {
        Element result;
        std::memcpy(&result.bits, results + i * size, size);
        result = clip(result);
        std::memcpy(results + i * size, &result.bits, size);
      }
    });
  }

 private:
  const ScalePlan& plan_;
  Wrapped<ScalePlan> unclipped_;
  decltype(ByteLoops::clip) loop_ = byte_loops().clip;
};

}  // namespace

KernelPtr clipped_scale(const ScalePlan& plan) {
  return plan.clip ? std::make_unique<ClippedScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu
