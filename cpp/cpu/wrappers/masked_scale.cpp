// A scale whose plan is masked: its values are scaled as if none were missing, and its mask beside them.
// Blocks keeps that small.

#include "cpu/select.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

class MaskedScale : public Kernel {
 public:
  explicit MaskedScale(const ScalePlan& plan)
      : plan_(plan), nodata_(*plan.nodata), unmasked_(plan.unmasked()), mask_(plan.mask()) {
    units = 1;
    unit_nanoseconds = 2 * unmasked_.nanoseconds();
    name = unmasked_.kernel->name;
  }

  int64_t table_bytes() const override { return unmasked_.table_bytes() + mask_.table_bytes(); }

  void run(const Buffers& buffers, Range) const override {
    ScratchLayout layout;
    const int64_t values = layout.add(unmasked_.plan.output.bytes()),
                  inputs = layout.add(mask_.plan.input.bytes()),
                  outputs = layout.add(mask_.plan.output.bytes());
    const HeldScratch memory(layout.bytes);
    cpu::run(*unmasked_.kernel, {buffers.input, View::dense(memory.at(values), unmasked_.plan.output), {}});

    find_missing(buffers.input, reinterpret_cast<uint8_t*>(memory.at(inputs)));
    if (mask_.plan.border_value != 0 || std::memchr(memory.at(inputs), 1, mask_.plan.input.bytes())) {
      cpu::run(*mask_.kernel, {View::dense(memory.at(inputs), mask_.plan.input),
                               View::dense(memory.at(outputs), mask_.plan.output),
                               {}});
    } else {
      std::memset(memory.at(outputs), 0, mask_.plan.output.bytes());
    }

    const int size = size_of(unmasked_.plan.output.dtype);
    write_runs(plan_.output, buffers.output, [&](std::byte* items, int64_t before, int64_t count) {
      with_bits(plan_.output.dtype, [&](auto tag) {
        write(memory.at(values + before * size), reinterpret_cast<uint8_t*>(memory.at(outputs + before)),
              reinterpret_cast<typename decltype(tag)::type*>(items), count);
      });
    });
  }

 private:
  void find_missing(const View& input, uint8_t* mask) const {
    read_runs(plan_.input, input, [&](const std::byte* items, int64_t before, int64_t count) {
      with_bits(plan_.input.dtype, [&](auto tag) {
        using Bits = typename decltype(tag)::type;
        map_elements(reinterpret_cast<const Bits*>(items), mask + before, count,
                     test_for<Bits>(nodata_.missing));
      });
    });
  }

  template <class Bits>
  void write(const std::byte* values, const uint8_t* mask, Bits* results, int64_t count) const {
    constexpr int64_t kChunk = 1024;
    const DType dtype = unmasked_.plan.output.dtype;
    const int size = size_of(dtype);
    const auto is_marker = test_for<Bits>(nodata_.marked);
    const auto marker = Bits(nodata_.output.bits), above = Bits(nodata_.above.bits);
    const bool has_guide = dtype != plan_.output.dtype && !nodata_.is_extreme();
    for (int64_t done = 0; done < count; done += kChunk) {
      const int64_t some = std::min(kChunk, count - done);
      Bits rounded[kChunk];
      uint8_t collides[kChunk];
      cast_(dtype, values + done * size, plan_.output.dtype, reinterpret_cast<std::byte*>(rounded), some);
      map_elements(rounded, mask + done, results + done, some, [=](Bits bits, uint8_t is_missing) {
        return is_missing ? marker : is_marker(bits) ? above : bits;
      });
      if (!has_guide) continue;
      map_elements(rounded, mask + done, collides, some,
                   [=](Bits bits, uint8_t is_missing) { return uint8_t(is_marker(bits) & !is_missing); });
      for (const uint8_t* hit = collides;
           (hit = static_cast<const uint8_t*>(std::memchr(hit, 1, collides + some - hit))); ++hit) {
        const int64_t i = done + (hit - collides);
        Element value;
        std::memcpy(&value.bits, values + i * size, size);
        results[i] = Bits(nodata_.avoided(nodata_.output, value.as_double(dtype)).bits);
      }
    }
  }

  const ScalePlan& plan_;
  const Nodata& nodata_;
  Wrapped<ScalePlan> unmasked_, mask_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

KernelPtr masked_scale(const ScalePlan& plan) {
  // The mask of a weighted signal needs its table.
  const bool has_taps =
      plan.signal_axis() == ScalePlan::kNoSignalAxis || plan.arithmetic == Arithmetic::nearest;
  return plan.is_masked && has_taps ? std::make_unique<MaskedScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu
