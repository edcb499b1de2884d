// Medians of 3x3 and 5x5 windows one apart, straight from the input. Each row's taps are sorted once, and the
// rows that two windows above each other have in common are merged once.
#include <tuple>

#include "cpu/pool/median/keys.h"
#include "cpu/pool/median/network.h"
#include "cpu/pool/row_taps.h"

namespace pyacl::cpu::PYACL_TARGET::median {
namespace {

constexpr int64_t kBand = 12, kMostSide = 5, kMostChannels = 16;

// The median of two sorted lists, of which the first is much the longer.
template <class V, size_t Many, size_t Few>
PYACL_INLINE V median_of(const std::array<V, Many>& many, const std::array<V, Few>& few) {
  constexpr size_t middle = (Many + Few) / 2;
  V found = many[middle];
  PYACL_UNROLL
  for (size_t i = 0; i < Few; ++i) found = min(found, max(many[middle - 1 - i], few[i]));
  return found;
}

// The windows under each other, two at a time: `write(row, common, own)` gets one's taps as two sorted lists.
template <int Side, class Read, class Write>
PYACL_INLINE void for_each_window(int64_t count, const Read& row_at, const Write& write) {
  if constexpr (Side == 3) {
    auto a = row_at(0), b = row_at(1);
    for (int64_t row = 0; row < count; row += 2) {
      const auto c = row_at(row + 2), d = row_at(row + 3);
      const auto common = merged(b, c);
      write(row, common, a);
      if (row + 1 < count) write(row + 1, common, d);
      a = c, b = d;
    }
  } else {
    auto a = row_at(0), c = row_at(2), d = row_at(3);
    auto upper = merged(row_at(1), c);
    for (int64_t row = 0; row < count; row += 2) {
      const auto e = row_at(row + 4);
      const auto lower = merged(d, e);
      const auto common = merged(upper, lower);
      write(row, common, a);
      a = c, c = e, d = row_at(row + 5), upper = lower;
      if (row + 1 < count) write(row + 1, common, d);
    }
  }
}

// `rows` begin at their first taps, and cover an even number of windows. `length` is at least a vector.
template <class Key, int Side, bool AreFloats>
void write_band(Keys<Key> rule, const Key* const* rows, int64_t inner, Key* const* results, int64_t count,
                int64_t length) {
  rule.are_floats = AreFloats;
  for (int64_t next = 0; next < length; next += rule.lanes) {
    const int64_t at = std::min(next, length - rule.lanes);
    const auto taps_of = [&](int64_t row, const auto& convert) PYACL_INLINED {
      const Key* const first = rows[row] + at;
      prefetch_nearest(first, tuning::kPrefetchNearest);
      std::array<decltype(convert(load(first))), Side> taps;
      PYACL_UNROLL
      for (int i = 0; i < Side; ++i) taps[i] = convert(load(first + i * inner));
      return taps;
    };
    const auto write = [&](int64_t row, auto elements) PYACL_INLINED {
      prefetch_nearest(results[row] + at, tuning::kPrefetchNearest);
      store(results[row] + at, elements);
    };

    // Finite floats need no keys.
    if constexpr (AreFloats && sizeof(Key) >= 4) {
      using Real = std::conditional_t<sizeof(Key) == 4, float, double>;
      Vec<Real> zeros{};
      const auto row_at = [&](int64_t row) PYACL_INLINED {
        const auto taps = taps_of(row, [](auto bits) PYACL_INLINED { return loaded_once(as<Real>(bits)); });
        zeros = fma(std::apply([](auto... each) PYACL_INLINED { return (each + ...); }, taps), Vec<Real>{},
                    zeros);
        return sorted(taps);
      };
      for_each_window<Side>(count, row_at,
                            [&](int64_t row, const auto& common, const auto& own)
                                PYACL_INLINED { write(row, median_of(common, own) + Real(0)); });
      if (!any(zeros != zeros)) continue;
    }
    const auto row_at = [&](int64_t row) PYACL_INLINED {
      return sorted(taps_of(row, [&](auto bits) PYACL_INLINED { return rule.of(bits); }));
    };
    for_each_window<Side>(count, row_at, [&](int64_t row, const auto& common, const auto& own) PYACL_INLINED {
      Vec<Key> found = median_of(common, own);
      if constexpr (AreFloats)
        found = max(common.back(), own.back()) == rule.kGreatest ? splat(rule.kGreatest) : found;
      write(row, rule.elements_of(found));
    });
  }
}

// A unit is a band of output rows.
template <class Key>
class SquareKernel : public Kernel {
  static constexpr int64_t lanes = kLanes<Key>, kStripLength = lanes + (kMostSide + 2) * kMostChannels;

 public:
  explicit SquareKernel(const PoolPlan& plan) : plan_(plan), rule_(plan), bands_(plan.output) {
    bands_.size[kHeight] = ceil_div(plan.output.size[kHeight], kBand);
    units = bands_.rows();
    unit_nanoseconds = 0.5 * plan.kernel_taps() * kBand * double(plan.output.row_length()) / lanes;
  }

  void run(const Buffers& buffers, Range range) const override {
    const WindowAxis &height = plan_.axes[kHeight], &width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, side = width.kernel,
                  strip = std::max(ceil_div(lanes, inner), side / 2);
    const Range interior = width.interior();
    // Unless the row is short, the middle lies between the edge strips, so that its stores are aligned as
    // rows are and no output is made twice.
    const Range between{interior.begin > 0 ? strip : 0,
                        width.outputs - (interior.end < width.outputs ? strip : 0)};
    const Range middle = between.size() >= strip ? between : interior;
    const auto write = side == 3 ? loop_for<3>() : loop_for<5>();
    RowCursor band(bands_, range.begin);
    for (int64_t left = range.size(); left > 0; --left, band.advance(bands_)) {
      const Range outputs = nth_chunk(band.height, kBand, height.outputs);
      const int64_t count = round_up(outputs.size(), 2) + side - 1;
      const Key* sources[kBand + kMostSide];
      for (int64_t i = 0; i < count; ++i) {
        const int64_t y = outputs.begin - height.before + std::min(i, outputs.size() + side - 2);
        sources[i] = buffers.input.row<Key>(band.outer, band.depth, height.source(y));
      }
      Key* const target = buffers.output.row<Key>(band.outer, band.depth, outputs.begin);
      const auto write_columns = [&](Range columns, bool is_edge) {
        const Key* rows[kBand + kMostSide];
        Key *results[kBand], strips[kBand + kMostSide][kStripLength];
        if (is_edge) unfold(sources, count, columns, strips);
        for (int64_t i = 0; i < count; ++i)
          rows[i] = is_edge ? strips[i] : sources[i] + (columns.begin - width.before) * inner;
        for (int64_t i = 0; i < outputs.size(); ++i)
          results[i] = moved_by(target + columns.begin * inner, i * buffers.output.row_stride);
        write(rule_, rows, inner, results, outputs.size(), columns.size() * inner);
      };
      write_columns(middle, false);
      if (interior.begin > 0) write_columns({0, strip}, true);
      if (interior.end < width.outputs) write_columns({width.outputs - strip, width.outputs}, true);
    }
  }

 private:
  template <int Side>
  auto loop_for() const {
    if constexpr (sizeof(Key) > 1) {
      if (rule_.are_floats) return write_band<Key, Side, true>;
    }
    return write_band<Key, Side, false>;
  }

  // The taps of those outputs, some of which lie on the border.
  void unfold(const Key* const* rows, int64_t count, Range columns, Key (*strips)[kStripLength]) const {
    const WindowAxis& width = plan_.axes[kWidth];
    const int64_t inner = plan_.input.inner, first = columns.begin - width.before,
                  pixel = inner * sizeof(Key);
    const Range all{first, first + columns.size() + width.kernel - 1},
        inside{std::max<int64_t>(all.begin, 0), std::min(all.end, width.size)};
    const auto copy = [&](int64_t from, int64_t to, int64_t pixels) {
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(strips[i] + (to - first) * inner, rows[i] + from * inner, pixels * pixel);
    };
    copy(inside.begin, inside.begin, inside.size());
    for (const Range margin : {Range{all.begin, inside.begin}, Range{inside.end, all.end}})
      for (int64_t x = margin.begin; x < margin.end; ++x) copy(width.source(x), x, 1);
  }

  const PoolPlan& plan_;
  Keys<Key> rule_;
  Tensor bands_;
};

}  // namespace

bool takes_squares(const PoolPlan& plan) {
  const int64_t side = plan.axes[kWidth].kernel;
  const auto slides = [&](const WindowAxis& axis) {
    const int64_t margin = std::max(axis.margins().before, axis.margins().after);
    return axis.kernel == side && (side == 3 || side == 5) && axis.stride == 1 && axis.dilation == 1 &&
           !axis.is_adaptive() && margin <= (repeats_input(axis.border) ? side / 2 : 0);
  };
  const int64_t pixel = plan.input.inner * size_of(plan.input.dtype);
  return plan.statistic == Statistic::median && !plan.writes_middles() &&
         pool::is_untouched(plan.axes[kDepth]) && slides(plan.axes[kHeight]) && slides(plan.axes[kWidth]) &&
         plan.input.inner <= kMostChannels && pixel <= 2 * kVectorBytes &&
         plan.axes[kWidth].interior().size() * pixel >= std::max<int64_t>(kVectorBytes, 2 * pixel);
}

}  // namespace pyacl::cpu::PYACL_TARGET::median

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::square_median(const PoolPlan& plan) {
  return median::takes_squares(plan) ? median::for_keys_of<median::SquareKernel>(plan) : nullptr;
}
