// Medians of 3x3 windows one apart, straight from the input. Each row's three taps are sorted once. The
// median is then that of the greatest low, the median middle and the least high of three rows.
#include "cpu/pool/median/keys.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::PYACL_TARGET::median {
namespace {

constexpr int64_t kBand = 8, kMostChannels = 16;

template <class V>
struct Sorted {
  V low, middle, high;

  PYACL_INLINE Sorted(V a, V b, V c) {
    const V least = min(a, b), greatest = max(a, b), rest = min(greatest, c);
    low = min(least, rest), middle = max(least, rest), high = max(greatest, c);
  }
};

// `rows` are two more than `results`, and begin at their first taps. `length` is at least a vector.
template <class Key, bool AreFloats>
void write_band(Keys<Key> rule, const Key* const* rows, int64_t inner, Key* const* results, int64_t count,
                int64_t length) {
  using V = Vec<Key>;
  rule.are_floats = AreFloats;
  for (int64_t next = 0; next < length; next += rule.lanes) {
    const int64_t at = std::min(next, length - rule.lanes);
    const auto sorted = [&](int64_t row) PYACL_INLINED {
      const Key* const taps = rows[row] + at;
      prefetch_nearest(taps, tuning::kPrefetchNearest);
      return Sorted<V>(rule.of(load(taps)), rule.of(load(taps + inner)), rule.of(load(taps + 2 * inner)));
    };
    Sorted<V> a = sorted(0), b = sorted(1);
#pragma GCC unroll 2
    for (int64_t row = 0; row < count; ++row) {
      const Sorted<V> c = sorted(row + 2);
      V found = Sorted<V>(max(max(b.low, c.low), a.low), Sorted<V>(b.middle, c.middle, a.middle).middle,
                          min(min(b.high, c.high), a.high))
                    .middle;
      if constexpr (AreFloats)
        found = max(max(b.high, c.high), a.high) == rule.kGreatest ? splat(rule.kGreatest) : found;
      store(results[row] + at, rule.elements_of(found));
      a = b, b = c;
    }
  }
}

// A unit is a band of output rows.
template <class Key>
class SquareKernel : public Kernel {
  static constexpr int64_t lanes = kLanes<Key>, kStripLength = lanes + 3 * kMostChannels;

 public:
  explicit SquareKernel(const PoolPlan& plan) : plan_(plan), rule_(plan), bands_(plan.output) {
    bands_.size[kHeight] = ceil_div(plan.output.size[kHeight], kBand);
    units = bands_.rows();
    unit_nanoseconds = 2.0 * kBand * double(plan.output.row_length()) / lanes;
  }

  void run(const Buffers& buffers, Range range) const override {
    const WindowAxis &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, strip = ceil_div(lanes, inner);
    const Range interior = width.interior();
    const auto write = rule_.are_floats ? write_band<Key, true> : write_band<Key, false>;
    RowCursor band(bands_, range.begin);
    for (int64_t left = range.size(); left > 0; --left, band.advance(bands_)) {
      const Range outputs = nth_chunk(band.height, kBand, height.outputs);
      const auto write_columns = [&](Range columns, bool is_edge) {
        const Key* rows[kBand + 2];
        Key *results[kBand], strips[kBand + 2][kStripLength];
        for (int64_t i = 0; i < outputs.size() + 2; ++i) {
          const Key* const row = buffers.input.row<Key>(band.outer, band.depth,
                                                        height.source(outputs.begin - height.before + i));
          rows[i] =
              is_edge ? unfolded(row, columns, strips[i]) : row + (columns.begin - width.before) * inner;
          if (i < outputs.size())
            results[i] =
                buffers.output.row<Key>(band.outer, band.depth, outputs.begin + i) + columns.begin * inner;
        }
        write(rule_, rows, inner, results, outputs.size(), columns.size() * inner);
      };
      write_columns(interior, false);
      if (interior.begin > 0) write_columns({0, strip}, true);
      if (interior.end < width.outputs) write_columns({width.outputs - strip, width.outputs}, true);
    }
  }

 private:
  // The taps of those outputs, of which the first or the last lies on the border.
  const Key* unfolded(const Key* row, Range columns, Key* strip) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, first = columns.begin - width.before,
                  pixel = inner * sizeof(Key);
    std::memcpy(strip + inner, row + (first + 1) * inner, columns.size() * pixel);
    for (const int64_t end : {int64_t{0}, columns.size() + 1})
      copy_few<2 * kVectorBytes>(strip + end * inner, row + width.source(first + end) * inner, pixel);
    return strip;
  }

  const PoolPlan& plan_;
  Keys<Key> rule_;
  Tensor bands_;
};

}  // namespace
}  // namespace pyacl::cpu::PYACL_TARGET::median

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::square_median(const PoolPlan& plan) {
  const auto slides = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && !axis.is_adaptive() &&
           axis.border != Border::constant && axis.margins().before <= 1 && axis.margins().after <= 1;
  };
  const int64_t pixel = plan.input.inner * size_of(plan.input.dtype);
  const bool fits = plan.statistic == Statistic::median && !plan.writes_middles() &&
                    pool::is_untouched(plan.axes[kDepth]) && slides(plan.axes[kHeight]) &&
                    slides(plan.axes[kWidth]) && plan.input.inner <= median::kMostChannels &&
                    pixel <= 2 * kVectorBytes && plan.axes[kWidth].interior().size() * pixel >= kVectorBytes;
  return fits ? median::for_keys_of<median::SquareKernel>(plan) : nullptr;
}
