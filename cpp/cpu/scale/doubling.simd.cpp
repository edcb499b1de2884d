// A linear scale of bytes to twice their height and width. The plan's two passes lose nothing on weights of
// 1/4 and 3/4, so they come to (9a + 3b + 3c + d + 8) >> 4.
#include "cpu/kernels.h"
#include "cpu/simd/wide_bytes.h"

namespace pyacl::cpu::PYACL_TARGET {
namespace {

using Bytes = Vec<uint8_t>;

// Four times the two results that lie within each byte: the left one, and the right.
struct Quarters {
  WideBytes sides[2];

  PYACL_INLINE Quarters(Bytes before, Bytes own, Bytes after)
      : sides{plus(times(own, 3), before), plus(times(own, 3), after)} {}
};

// A unit is a row of the output. Two that lie between the same rows of the input are made together.
template <class Pixel>
class Doubling : public Kernel {
 public:
  explicit Doubling(const ScalePlan& plan) : plan_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = 3 + 2 * double(plan.output.row_length()) / kVectorBytes;
  }

  void run(const Buffers& buffers, Range rows) const override {
    const int64_t last = plan_.input.size[kHeight] - 1;
    RowCursor at(plan_.output, rows.begin);
    for (int64_t row = rows.begin; row < rows.end; ++row, at.advance(plan_.output)) {
      const int64_t near = at.height / 2, far = std::clamp<int64_t>(near + at.height % 2 * 2 - 1, 0, last);
      const auto source = [&](int64_t height) {
        return buffers.input.row<uint8_t>(at.outer, at.depth, height);
      };
      uint8_t* const target = at.in<uint8_t>(buffers.output);
      if (far > near && row + 1 < rows.end) {
        write<true>(source(near), source(far), target, target + buffers.output.row_stride);
        ++row;
        at.advance(plan_.output);
      } else {
        write<false>(source(near), source(far), target, nullptr);
      }
    }
  }

 private:
  static constexpr int kPixel = sizeof(Pixel);

  static constexpr int repeat_first(int lane, int) { return lane < kPixel ? lane : lane - kPixel; }
  static constexpr int repeat_last(int lane, int lanes) {
    return lane + kPixel < lanes ? lane + kPixel : lane;
  }

  // The bit that `mean` drops is below those that the rounding looks at.
  static PYACL_INLINE void store_blend(uint8_t* target, const Quarters& near, const Quarters& far) {
    Vec<Pixel> sides[2];
    PYACL_UNROLL
    for (int side = 0; side < 2; ++side) {
      const auto *a = near.sides[side].halves, *b = far.sides[side].halves;
      const auto mean = [&](int half) PYACL_INLINED { return half_sum(a[half], b[half]); };
      sides[side] = as<Pixel>(narrow_rounded<3>(mean(0) + a[0], mean(1) + a[1]));
    }
    store(target, zip<0>(sides[0], sides[1]));
    store(target + kVectorBytes, zip<1>(sides[0], sides[1]));
  }

  template <bool WritesBoth>
  void write(const uint8_t* near, const uint8_t* far, uint8_t* by_near, uint8_t* by_far) const {
    const auto block = [&](int64_t x, bool is_first, bool is_last) PYACL_INLINED {
      const auto read = [&](const uint8_t* row) PYACL_INLINED {
        const Bytes own = load(row + x);
        return Quarters(is_first ? shuffle<repeat_first>(own, own) : load(row + x - kPixel), own,
                        is_last ? shuffle<repeat_last>(own, own) : load(row + x + kPixel));
      };
      const Quarters a = read(near), b = read(far);
      store_blend(by_near + 2 * x, a, b);
      if (WritesBoth) store_blend(by_far + 2 * x, b, a);
    };
    const int64_t last = plan_.input.row_length() - kVectorBytes;
    block(0, true, false);
    for (int64_t x = kVectorBytes; x < last; x += kVectorBytes) block(x, false, false);
    block(last, false, true);
  }

  const ScalePlan& plan_;
};

bool doubles_axis(const AxisTaps& taps) {
  if (taps.width != 2 || taps.wraps || !taps.outside.empty() || taps.outputs != 2 * taps.size) return false;
  for (int64_t i = 0; i < taps.outputs; ++i) {
    const int64_t near = i / 2, far = std::clamp<int64_t>(near + i % 2 * 2 - 1, 0, taps.size - 1);
    for (int64_t k = 0; k < 2; ++k) {
      const int64_t index = taps.first[i] + k;
      if (taps.weights[2 * i + k] != 0.75 * (index == near) + 0.25 * (index == far)) return false;
    }
    if (taps.weights[2 * i] + taps.weights[2 * i + 1] != 1) return false;
  }
  return true;
}

}  // namespace

KernelPtr doubling_scale(const ScalePlan& plan) {
  const int64_t channels = plan.input.inner;
  if (plan.arithmetic != Arithmetic::fixed || plan.input.dtype != DType::u8 ||
      plan.input.row_length() < 2 * kVectorBytes || plan.passes.size() != 2 || plan.passes[0].clips ||
      !plan.passes[1].clips || !doubles_axis(plan.axes[kHeight]) || !doubles_axis(plan.axes[kWidth]))
    return nullptr;
  if (channels == 1) return std::make_unique<Doubling<uint8_t>>(plan);
  if (channels == 2) return std::make_unique<Doubling<uint16_t>>(plan);
  return channels == 4 ? std::make_unique<Doubling<uint32_t>>(plan) : nullptr;
}

}  // namespace pyacl::cpu::PYACL_TARGET
