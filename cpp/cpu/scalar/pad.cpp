#include "plan/pad.h"

#include "cpu/geometry/row_pieces.h"
#include "cpu/targets.h"

namespace pyacl::cpu::scalar {
namespace {

template <class T>
class PadKernel : public Kernel {
 public:
  explicit PadKernel(const PadPlan& plan)
      : plan_(plan), pieces_(plan.output, plan.output.size[kWidth], 65536 / plan.output.inner) {
    units = pieces_.units();
    unit_nanoseconds = pieces_.mean_length() * double(plan.output.inner) * sizeof(T) / 16 + 15;
  }

  void run(const Buffers& buffers, Range range) const override {
    const int64_t inner = plan_.input.inner;
    const WindowAxis& width = plan_.axes[kWidth];
    pieces_.for_each(range, [&](const RowCursor& row, Range pixels) {
      T* output = row.in<T>(buffers.output);
      const int64_t depth = source(kDepth, row.depth), height = source(kHeight, row.height);
      if (depth == kOutside || height == kOutside)
        return fill(output + pixels.begin * inner, pixels.size() * inner);

      const T* input = buffers.input.row<T>(row.outer, depth, height);
      const int64_t begin = std::clamp(width.before, pixels.begin, pixels.end);
      const int64_t end = std::clamp(width.before + width.size, begin, pixels.end);
      write_margin(input, output, {pixels.begin, begin});
      if (end > begin)
        std::copy_n(input + (begin - width.before) * inner, (end - begin) * inner, output + begin * inner);
      write_margin(input, output, {end, pixels.end});
    });
  }

 private:
  int64_t source(int axis, int64_t output) const {
    return plan_.axes[axis].source(output - plan_.axes[axis].before);
  }

  void fill(T* output, int64_t count) const {
    std::array<T, 32 / sizeof(T)> block;
    block.fill(plan_.border_value.as<T>());
    for (; count >= int64_t{block.size()}; count -= block.size(), output += block.size()) {
      std::memcpy(output, block.data(), sizeof block);
    }
    std::fill_n(output, count, block[0]);
  }

  void write_margin(const T* input, T* output, Range pixels) const {
    const int64_t inner = plan_.input.inner;
    if (plan_.border() == Border::constant) return fill(output + pixels.begin * inner, pixels.size() * inner);
    for (int64_t x = pixels.begin; x < pixels.end; ++x) {
      const T* pixel = input + source(kWidth, x) * inner;
      if (inner == 1) {
        output[x] = *pixel;
      } else {
        std::copy_n(pixel, inner, output + x * inner);
      }
    }
  }

  const PadPlan& plan_;
  RowPieces pieces_;
};

std::unique_ptr<Kernel> configure_pad(const PadPlan& plan) {
  return with_bits(plan.input.dtype, [&](auto tag) -> std::unique_ptr<Kernel> {
    return std::make_unique<PadKernel<typename decltype(tag)::type>>(plan);
  });
}

}  // namespace

ByteLoops byte_loops() { return {}; }

KernelTable<PadPlan> pad_kernels() {
  return {{"pad", [](const PadPlan&) { return true; }, configure_pad}};
}

}  // namespace pyacl::cpu::scalar
