// A scale whose plan is masked: its values are scaled as if none were missing, and its mask beside them.
// Blocks keeps that small.

#include "cpu/select.h"
#include "cpu/wrappers/staging.h"

namespace pyacl::cpu {
namespace {

class MaskedScale : public Kernel {
 public:
  explicit MaskedScale(const ScalePlan& plan)
      : plan_(plan),
        nodata_(*plan.nodata),
        unmasked_(plan.unmasked()),
        mask_(plan.mask()),
        scale_values_(configure(unmasked_)),
        scale_mask_(configure(mask_)) {
    units = 1;
    unit_nanoseconds = 2 * double(scale_values_->units) * scale_values_->unit_nanoseconds;
    name = scale_values_->name;
  }

  int64_t table_bytes() const override {
    return unmasked_.table_bytes() + mask_.table_bytes() + scale_values_->table_bytes() +
           scale_mask_->table_bytes();
  }

  void run(const Buffers& buffers, Range) const override {
    ScratchLayout layout;
    const int64_t values = layout.add(unmasked_.output.bytes()), inputs = layout.add(mask_.input.bytes()),
                  outputs = layout.add(mask_.output.bytes()),
                  spare = layout.add(std::max(packed_bytes(plan_.input, buffers.input),
                                              packed_bytes(plan_.output, buffers.output)));
    const HeldScratch memory(layout.bytes);
    cpu::run(*scale_values_, {buffers.input, View::dense(memory.at(values), unmasked_.output), {}});

    find_missing(buffers.input, reinterpret_cast<uint8_t*>(memory.at(inputs)), memory.at(spare));
    if (mask_.border_value != 0 || std::memchr(memory.at(inputs), 1, mask_.input.bytes())) {
      cpu::run(
          *scale_mask_,
          {View::dense(memory.at(inputs), mask_.input), View::dense(memory.at(outputs), mask_.output), {}});
    } else {
      std::memset(memory.at(outputs), 0, mask_.output.bytes());
    }

    const int size = size_of(unmasked_.output.dtype);
    write_runs(
        plan_.output, buffers.output, memory.at(spare), [&](std::byte* items, int64_t before, int64_t count) {
          with_bits(plan_.output.dtype, [&](auto tag) {
            write(memory.at(values + before * size), reinterpret_cast<uint8_t*>(memory.at(outputs + before)),
                  reinterpret_cast<typename decltype(tag)::type*>(items), count);
          });
        });
  }

 private:
  void find_missing(const View& input, uint8_t* mask, std::byte* spare) const {
    read_runs(plan_.input, input, spare, [&](const std::byte* items, int64_t before, int64_t count) {
      with_bits(plan_.input.dtype, [&](auto tag) {
        using Bits = typename decltype(tag)::type;
        map_elements(reinterpret_cast<const Bits*>(items), mask + before, count,
                     test_for<Bits>(nodata_.missing));
      });
    });
  }

  template <class Bits>
  void write(const std::byte* values, const uint8_t* mask, Bits* results, int64_t count) const {
    constexpr int64_t kStretch = 1024;
    const DType dtype = unmasked_.output.dtype;
    const int size = size_of(dtype);
    const auto is_marker = test_for<Bits>(nodata_.marked);
    const auto marker = Bits(nodata_.output.bits), above = Bits(nodata_.above.bits);
    const bool has_guide = dtype != plan_.output.dtype && !nodata_.is_extreme();
    for (int64_t done = 0; done < count; done += kStretch) {
      const int64_t some = std::min(kStretch, count - done);
      Bits rounded[kStretch];
      uint8_t collides[kStretch];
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
  ScalePlan unmasked_, mask_;
  KernelPtr scale_values_, scale_mask_;
  decltype(ByteLoops::cast) cast_ = byte_loops().cast;
};

}  // namespace

KernelPtr masked_scale(const ScalePlan& plan) {
  return plan.is_masked ? std::make_unique<MaskedScale>(plan) : nullptr;
}

}  // namespace pyacl::cpu
