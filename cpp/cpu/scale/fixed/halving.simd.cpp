// The plan's two passes lose nothing on weights of 1/2, so they come to (a + b + c + d + 2) >> 2.
#include "cpu/scale/fixed/halving.h"

#include <algorithm>

#include "cpu/scale/fixed/products.h"

namespace pyacl::cpu::PYACL_TARGET::fixed {
namespace {

#ifdef PYACL_TARGET_NEON

template <int Channels>
constexpr int kBlockBytes = 16 * Channels;

template <int Channels>
PYACL_INLINE void halve_block(const uint8_t* top, const uint8_t* bottom, uint8_t* target, bool) {
  const auto left = load_channels<Channels>(top), right = load_channels<Channels>(top + 16 * Channels);
  const auto lower_left = load_channels<Channels>(bottom),
             lower_right = load_channels<Channels>(bottom + 16 * Channels);
  Bytes means[Channels];
  PYACL_UNROLL
  for (int c = 0; c < Channels; ++c) {
    means[c] = vrshrn_high_n_u16(vrshrn_n_u16(vpadalq_u8(vpaddlq_u8(left.val[c]), lower_left.val[c]), 2),
                                 vpadalq_u8(vpaddlq_u8(right.val[c]), lower_right.val[c]), 2);
  }
  store_channels<Channels>(target, means);
}

#else

template <int Channels>
constexpr int kBlockBytes = Channels == 3 ? 12 * kGroups : kVectorBytes;

// In each group, from byte `Start` on:  r0 g0 b0 r1 g1 b1 r2 ...  ->  r0 r1 g0 g1 b0 b1 r2 ...
template <int Channels, int Start>
constexpr int pair_pixels(int byte, int) {
  const int place = byte % kGroupBytes % (kGroupBytes / (2 * Channels) * 2 * Channels),
            within = place % (2 * Channels);
  return byte / kGroupBytes * kGroupBytes + Start + place - within + within / 2 + within % 2 * Channels;
}

// In each group:  0 1 2 3 4 5 . . 6 7 8 9 10 11 . .  ->  0 1 2 3 4 5 6 7 8 9 10 11 . . . .
constexpr int close_gap(int byte, int) {
  return byte % kGroupBytes >= 6 && byte % kGroupBytes < 12 ? byte + 2 : byte;
}

// By 4 bytes:  0 1 2 . 3 4 5 .  ->  0 1 2 3 4 5 . .
constexpr int join_groups(int word, int words) { return (word / 3 * 4 + word % 3) % words; }

template <int Channels, int Start = 0>
PYACL_INLINE Words means(Bytes top, Bytes bottom) {
  const auto add = [](Words sum, Bytes row) PYACL_INLINED {
    return dot_picked(sum, shuffle<pair_pixels<Channels, Start>>(row, row), splat<uint8_t>(1));
  };
  return add(add(splat<int16_t>(2), top), bottom) >> 2;
}

// `has_room` says that a whole vector may be stored.
template <int Channels>
PYACL_INLINE void halve_block(const uint8_t* top, const uint8_t* bottom, uint8_t* target, bool has_room) {
  if constexpr (Channels == 3) {  // a group halves 24 bytes, which it loads as 0..16 and 8..24
    const auto groups = [](const uint8_t* row) PYACL_INLINED {
      return load_groups([&](int group) { return row + 24 * group; });
    };
    const Bytes packed = pack_unsigned(means<3>(groups(top), groups(bottom)),
                                       means<3, 4>(groups(top + 8), groups(bottom + 8)));
    const Ints closed = Ints(shuffle<close_gap>(packed, packed)),
               joined = shuffle<join_groups>(closed, closed);
    has_room ? store(target, joined) : store_partial(target, joined, kBlockBytes<3>);
  } else {
    store(target, narrow<uint8_t>(means<Channels>(load(top), load(bottom)),
                                  means<Channels>(load(top + kVectorBytes), load(bottom + kVectorBytes))));
  }
}

#endif

// A unit is a row of the output.
template <int Channels>
class Halving : public Kernel {
 public:
  explicit Halving(const ScalePlan& plan) : plan_(plan) {
    units = plan.output.rows();
    unit_nanoseconds = 3 + 0.1 * double(plan.output.row_length());
  }

  void run(const Buffers& buffers, Range rows) const override {
    constexpr int64_t kBlock = kBlockBytes<Channels>;
    const int64_t length = plan_.output.row_length(), left = int64_t(plan_.axes[kWidth].first[0]) * Channels;
    RowCursor cursor(plan_.output, rows.begin);
    for (int64_t row = rows.begin; row < rows.end; ++row, cursor.advance(plan_.output)) {
      const uint8_t* top =
          buffers.input.row<uint8_t>(cursor.outer, cursor.depth, plan_.axes[kHeight].first[cursor.height]) +
          left;
      const uint8_t* bottom = top + buffers.input.row_stride;
      uint8_t* target = cursor.in<uint8_t>(buffers.output);
      int64_t at = 0;
      for (; at + std::max<int64_t>(kBlock, kVectorBytes) <= length; at += kBlock)
        halve_block<Channels>(top + 2 * at, bottom + 2 * at, target + at, true);
      for (; at < length; at += kBlock) {
        const int64_t start = std::min(at, length - kBlock);
        halve_block<Channels>(top + 2 * start, bottom + 2 * start, target + start, false);
      }
    }
  }

 private:
  const ScalePlan& plan_;
};

bool halves_axis(const AxisTaps& taps) {
  if (taps.width != 2 || taps.wraps) return false;
  for (int64_t i = 0; i < taps.outputs; ++i)
    if (taps.first[i] != taps.first[0] + 2 * i || taps.weights[2 * i] != 0.5 ||
        taps.weights[2 * i + 1] != 0.5)
      return false;
  return true;
}

}  // namespace

bool halves(const ScalePlan& plan) {
  return plan.arithmetic == Arithmetic::fixed && plan.input.dtype == DType::u8 && plan.input.inner <= 4 &&
         plan.output.row_length() >= std::max(kVectorBytes, kBlockBytes<4>) && plan.passes.size() == 2 &&
         !plan.passes[0].clips && plan.passes[1].clips && halves_axis(plan.axes[kHeight]) &&
         halves_axis(plan.axes[kWidth]);
}

std::unique_ptr<Kernel> configure_halving(const ScalePlan& plan) {
  switch (plan.input.inner) {
    case 1: return std::make_unique<Halving<1>>(plan);
    case 2: return std::make_unique<Halving<2>>(plan);
    case 3: return std::make_unique<Halving<3>>(plan);
    default: return std::make_unique<Halving<4>>(plan);
  }
}

}  // namespace pyacl::cpu::PYACL_TARGET::fixed
