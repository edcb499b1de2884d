// A signal whose outputs are single pixels. A unit is a block of outputs, in every line.
#include <utility>

#include "cpu/kernels.h"
#include "cpu/scale/signal/lines.h"
#include "cpu/scale/signal/positions.h"

namespace pyacl::cpu::PYACL_TARGET::signal {
namespace {

constexpr int64_t kBlockOutputs = 1024;

// Picks a multiple of kInts dense pixels. It may read so many past the last one's start, and write so many
// more.
constexpr int64_t kSlack = 2 * kInts, kOverhang = 3;
using Pick = void (*)(const std::byte* source, const int32_t* starts, int64_t count, int64_t bytes,
                      std::byte* target);

// For pixels of at most `Bytes`. What is written past one, the next overwrites.
template <int Bytes>
void pick_by_moves(const std::byte* source, const int32_t* starts, int64_t count, int64_t bytes,
                   std::byte* target) {
  for (int64_t i = 0; i < count; i += 4) {
    PYACL_UNROLL
    for (int j = 0; j < 4; ++j, target += bytes) std::memcpy(target, source + starts[i + j] * bytes, Bytes);
  }
}

// For pixels of one T that lie close.
template <class T, int Loads>
void pick_by_shuffles(const std::byte* source, const int32_t* starts, int64_t count, int64_t,
                      std::byte* target) {
  for (int64_t i = 0; i < count; i += kInts) {
    const T* const first = reinterpret_cast<const T*>(source) + starts[i];
    const Ints pixels = pick_lanes<Loads>(load(starts + i) - starts[i], [&](int v) PYACL_INLINED {
      return load_wide<int32_t>(first + v * kInts);
    });
    if constexpr (sizeof(T) == 4) {
      store(reinterpret_cast<T*>(target) + i, pixels);
    } else {
      store_narrow(reinterpret_cast<T*>(target) + i, pixels);
    }
  }
}

template <class T>
Pick shuffles_for(const Polyphase& rule) {
  return rule.widest_step() <= 1 ? pick_by_shuffles<T, 1> : pick_by_shuffles<T, 2>;
}

Pick quick_pick(const Polyphase& rule, int64_t bytes) {
  if (rule.widest_step() <= WeightCurves::kMaxSingleStep) {
    if (bytes == 1) return shuffles_for<uint8_t>(rule);
    if (bytes == 2) return shuffles_for<uint16_t>(rule);
    if (bytes == 4) return shuffles_for<int32_t>(rule);
  }
  return bytes <= 4    ? pick_by_moves<4>
         : bytes <= 16 ? pick_by_moves<16>
         : bytes <= 32 ? pick_by_moves<32>
                       : nullptr;
}

class NearestSignal : public Kernel {
 public:
  explicit NearestSignal(const ScalePlan& plan)
      : taps_(plan.axes[plan.signal_axis()]),
        rule_(taps_.ruled.phases()),
        lines_(plan),
        stepper_(taps_.ruled),
        bytes_(lines_.channels() * size_of(plan.input.dtype)),
        pick_(quick_pick(rule_, bytes_)),
        block_(rule_.period <= kBlockOutputs ? kBlockOutputs / rule_.period * rule_.period : kBlockOutputs) {
    units = ceil_div(taps_.outputs, block_);
    unit_nanoseconds = double(block_ * lines_.count()) * (0.2 + 0.03 * double(bytes_));
  }

  void run(const Buffers& buffers, Range blocks) const override {
    int32_t starts[kBlockOutputs];
    std::optional<int64_t> prepared;
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      const int64_t first = block * block_, count = std::min(block_, taps_.outputs - first);
      const int64_t start = taps_.ruled.start_of(first), key = stepper_.key_of(first);
      if (std::exchange(prepared, key) != key) stepper_.locate(first, kBlockOutputs, starts);
      // Writing past the block is no option: another thread may own what follows.
      int64_t quick = pick_ ? (count - kOverhang) / kInts * kInts : 0;
      while (quick > 0 && start + starts[quick - 1] + kSlack > taps_.size) quick -= kInts;
      lines_.for_each(buffers, [&](Line source, Line target) {
        const int64_t done = quick > 0 && source.stride == bytes_ && target.stride == bytes_ ? quick : 0;
        if (done > 0) pick_(source.at(start), starts, done, bytes_, target.at(first));
        for (int64_t i = done; i < count; ++i) {
          if (bytes_ < 2 * kVectorBytes) {
            copy_few(target.at(first + i), source.at(start + starts[i]), bytes_);
          } else {
            std::memcpy(target.at(first + i), source.at(start + starts[i]), bytes_);
          }
        }
      });
    }
  }

 private:
  const AxisTaps& taps_;
  const Polyphase& rule_;
  Lines lines_;
  Stepper stepper_;
  int64_t bytes_;  // of a pixel
  Pick pick_;
  int64_t block_;  // whole periods if they are short, so that all blocks have the same starts
};

}  // namespace

}  // namespace pyacl::cpu::PYACL_TARGET::signal

namespace pyacl::cpu::PYACL_TARGET {

KernelPtr nearest_signal(const ScalePlan& plan) {
  if (plan.arithmetic != Arithmetic::nearest || !plan.is_polyphase()) return nullptr;
  return std::make_unique<signal::NearestSignal>(plan);
}

}  // namespace pyacl::cpu::PYACL_TARGET
