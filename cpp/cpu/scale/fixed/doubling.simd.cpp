// The plan's two passes lose nothing on weights of 1/4 and 3/4, so they come to (9a + 3b + 3c + d + 8) >> 4.
#include "cpu/kernels.h"

#ifdef PYACL_TARGET_NEON

#include "cpu/simd/simd.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

// Four times the two results that lie within each of 16 bytes: [left or right][half of the bytes].
struct Quarters {
  uint16x8_t sums[2][2];

  PYACL_INLINE Quarters(Bytes16 before, Bytes16 own, Bytes16 after) {
    const uint16x8_t low = vmull_u8(vget_low_u8(own), vdup_n_u8(3)), high = vmull_high_u8(own, vdupq_n_u8(3));
    sums[0][0] = vaddw_u8(low, vget_low_u8(before)), sums[0][1] = vaddw_high_u8(high, before);
    sums[1][0] = vaddw_u8(low, vget_low_u8(after)), sums[1][1] = vaddw_high_u8(high, after);
  }
};

// A unit is a row of the output. Two that lie between the same rows of the input are made together.
template <class Pixel>
class Doubling : public Kernel {
 public:
  explicit Doubling(const ScalePlan& plan) : plan_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = 3 + 0.12 * double(plan.output.row_length());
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
        ++row, at.advance(plan_.output);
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
      const auto *a = near.sums[side], *b = far.sums[side];
      const auto mean = [&](int half) PYACL_INLINED { return vhaddq_u16(a[half], b[half]); };
      sides[side] = as<Pixel>(vrshrn_high_n_u16(vrshrn_n_u16(mean(0) + a[0], 3), mean(1) + a[1], 3));
    }
    store(target, zip<0>(sides[0], sides[1]));
    store(target + 16, zip<1>(sides[0], sides[1]));
  }

  template <bool WritesBoth>
  void write(const uint8_t* near, const uint8_t* far, uint8_t* by_near, uint8_t* by_far) const {
    const auto block = [&](int64_t x, bool is_first, bool is_last) PYACL_INLINED {
      const auto read = [&](const uint8_t* row) PYACL_INLINED {
        const Bytes16 own = load(row + x);
        return Quarters(is_first ? shuffle<repeat_first>(own, own) : load(row + x - kPixel), own,
                        is_last ? shuffle<repeat_last>(own, own) : load(row + x + kPixel));
      };
      const Quarters a = read(near), b = read(far);
      store_blend(by_near + 2 * x, a, b);
      if (WritesBoth) store_blend(by_far + 2 * x, b, a);
    };
    const int64_t last = plan_.input.row_length() - 16;
    block(0, true, false);
    for (int64_t x = 16; x < last; x += 16) block(x, false, false);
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

bool doubles(const ScalePlan& plan) {
  const int64_t channels = plan.input.inner;
  return plan.input.dtype == DType::u8 && channels <= 4 && channels != 3 && plan.input.row_length() >= 32 &&
         plan.passes.size() == 2 && !plan.passes[0].clips && plan.passes[1].clips &&
         doubles_axis(plan.axes[kHeight]) && doubles_axis(plan.axes[kWidth]);
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
#endif

namespace pyacl::cpu::PYACL_TARGET {
KernelPtr doubling_scale([[maybe_unused]] const ScalePlan& plan) {
#ifdef PYACL_TARGET_NEON
  using namespace fixed;
  if (plan.arithmetic != Arithmetic::fixed || !doubles(plan)) return nullptr;
  if (plan.input.inner == 1) return std::make_unique<Doubling<uint8_t>>(plan);
  if (plan.input.inner == 2) return std::make_unique<Doubling<uint16_t>>(plan);
  return std::make_unique<Doubling<uint32_t>>(plan);
#endif
  return nullptr;
}
}  // namespace pyacl::cpu::PYACL_TARGET
