// The median of any window, with vectors along its keys: a bisection by how many of those lie under a pivot.
#include "cpu/common/row_chunks.h"
#include "cpu/pool/median/keys.h"

namespace pyacl::cpu::PYACL_TARGET::median {
namespace {

// The sum of lanes that are not negative.
template <class V>
PYACL_INLINE int64_t sum_of_lanes(V counts) {
  Vec<uint64_t> sums = as<uint64_t>(counts);
  if constexpr (sizeof(Lane<V>) == 1) sums = (sums & 0x00ff00ff00ff00ff) + (sums >> 8 & 0x00ff00ff00ff00ff);
  if constexpr (sizeof(Lane<V>) <= 2) sums = (sums & 0x0000ffff0000ffff) + (sums >> 16 & 0x0000ffff0000ffff);
  uint64_t total = 0;
  PYACL_UNROLL
  for (int lane = 0; lane < kLanes<uint64_t>; ++lane) total += sums[lane];
  return int64_t(sizeof(Lane<V>) <= 4 ? (total & 0xffffffff) + (total >> 32) : total);
}

template <bool IsGreatest, class V, int By = kLanesOf<V> / 2>
PYACL_INLINE Lane<V> extreme_lane(V keys) {
  if constexpr (By == 0) {
    return keys[0];
  } else {
    const V others = shuffle<picks::turned<By>>(keys, keys);
    return extreme_lane<IsGreatest, V, By / 2>(IsGreatest ? max(keys, others) : min(keys, others));
  }
}

// A window's keys, and `outside` more that are the constant border's.
template <class Key>
struct Selection {
  using V = Vec<Key>;
  static constexpr int64_t lanes = kLanes<Key>, kShortList = 1 << 14;
  static constexpr Key kLeast = Keys<Key>::kLeast, kGreatest = Keys<Key>::kGreatest;

  Key* keys;  // with a vector to spare
  int64_t count;
  Key border;
  int64_t outside;

  // The key that has `smaller` others below it, and the next. `through` keys count, all within `low..high`.
  std::pair<Key, Key> from(int64_t smaller, Key low, Key high, int64_t through) {
    using Bits = std::make_unsigned_t<Key>;
    store(keys + count, splat(kGreatest));
    int64_t below = 0;  // the keys under `low`, as `through` are those up to `high`
    for (int misses = 0; low < high && through > smaller + 1;) {
      // Keys are mostly spread evenly near their middle. Where they are not, halving takes over.
      const Bits span = Bits(Bits(high) - Bits(low));
      const int64_t between = through - below;
      const double share = misses < 2 ? std::min(double(smaller + 1 - below) / double(between), 0.999) : 0.5;
      const auto pivot = Key(Bits(low) + Bits(double(span) * share));
      const int64_t found = up_to(pivot);
      if (found > smaller) {
        high = pivot, through = found;
      } else {
        low = Key(pivot + 1), below = found;
      }
      misses = 4 * (through - below) > 3 * between ? misses + 1 : 0;
      if (count > kShortList && 16 * (through - below) < count) {
        narrow(low, high);
        smaller -= below, through -= below, below = 0;
      }
    }
    const auto [last, next] = around(high);
    return {low == high ? high : last, through > smaller + 1 ? high : next};
  }

  // The greatest key up to the pivot, and the least past it.
  std::pair<Key, Key> around(Key pivot) const {
    V last = splat(outside && border <= pivot ? border : kLeast),
      next = splat(outside && border > pivot ? border : kGreatest);
    for (int64_t i = 0; i < count; i += lanes) {
      const V some = load(keys + i);
      last = some <= pivot ? max(last, some) : last;
      next = some > pivot ? min(next, some) : next;
    }
    return {extreme_lane<true>(last), extreme_lane<false>(next)};
  }

 private:
  PYACL_INLINE int64_t up_to(Key pivot) const {
    constexpr int64_t kAtOnce = 126 * lanes;  // that a lane can count
    int64_t above = 0;
    for_each_chunk({0, count}, kAtOnce, [&](Range part) PYACL_INLINED {
      V counts[2] = {};
      const auto add = [&](V& sum, int64_t at)
                           PYACL_INLINED { sum = load(keys + at) > pivot ? sum + 1 : sum; };
      int64_t i = part.begin;
      for (; i + lanes < part.end; i += 2 * lanes) add(counts[0], i), add(counts[1], i + lanes);
      if (i < part.end) add(counts[0], i);
      above += sum_of_lanes(counts[0] + counts[1]);
    });
    poll_interrupt(count / lanes);
    return round_up(count, lanes) - above + (border <= pivot ? outside : 0);
  }

  // Keeps the keys within those, and the next.
  void narrow(Key low, Key high) {
    const Key next = around(high).second;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const Key key = keys[kept] = keys[i];
      kept += (key >= low) & (key <= high);
    }
    if (border < low) outside = 0;
    keys[kept] = next, count = kept + 1;
    store(keys + count, splat(kGreatest));
  }
};

// A unit is a chunk of an output row.
template <class Key>
class SelectionKernel : public Kernel {
  using V = Vec<Key>;
  static constexpr int64_t lanes = kLanes<Key>;

 public:
  explicit SelectionKernel(const PoolPlan& plan)
      : plan_(plan), rule_(plan), chunks_(plan.output, plan.output.row_length(), 65536 / plan.window_taps()) {
    units = chunks_.units();
    unit_nanoseconds = chunks_.mean_length() * selection_nanoseconds(plan);
  }

  void run(const Buffers& buffers, Range range) const override {
    const HeldScratch memory((plan_.most_reads() + 2 * lanes) * sizeof(Key));
    chunks_.for_each(range, [&](const RowCursor& row, Range elements) {
      for (int64_t i = elements.begin; i < elements.end; ++i) {
        const auto [lower, upper] =
            middles(gather(buffers.input, row, i, reinterpret_cast<Key*>(memory.at(0))));
        write_middles(plan_, buffers, row, i, lower, upper);
      }
    });
  }

 private:
  // The elements as they are.
  Selection<Key> gather(const View& input, const RowCursor& at, int64_t element, Key* taps) const {
    const auto& [depth, height, width] = plan_.axes;
    const int64_t inner = plan_.input.inner, x = element / inner, step = inner * width.dilation;
    const Window slices = depth.reads(at.depth), rows = height.reads(at.height), columns = width.reads(x);
    const bool is_inside = columns.count == width.inside(x).count;
    Key* next = taps;
    for (int64_t d = 0; d < slices.count; ++d) {
      for (int64_t h = 0; h < rows.count; ++h, next += columns.count) {
        const Key* const row = input.row<Key>(at.outer, depth.source(slices.start + d * depth.dilation),
                                              height.source(rows.start + h * height.dilation)) +
                               element % inner;
        if (is_inside && step == 1 && columns.count > 0) {
          prefetch(row + columns.start, tuning::kPrefetchNearest);
          std::memcpy(next, row + columns.start, columns.count * sizeof(Key));
        } else if (is_inside) {
          for (int64_t w = 0; w < columns.count; ++w) next[w] = row[columns.start * inner + w * step];
        } else {
          for (int64_t w = 0; w < columns.count; ++w)
            next[w] = row[width.source(columns.start + w * width.dilation) * inner];
        }
      }
    }
    const int64_t divisor = depth.divisor(at.depth) * height.divisor(at.height) * width.divisor(x);
    const bool has_border = !(rule_.has_nodata && rule_.are_missing(rule_.border));
    return {taps, next - taps, rule_.border, has_border ? divisor - (next - taps) : 0};
  }

  // Missing taps become the greatest key, and so lie past the middle of the others.
  std::pair<Key, Key> middles(Selection<Key> window) const {
    const Keys<Key> rule = rule_;
    V least = splat(window.outside ? rule.border : rule.kGreatest),
      greatest = splat(window.outside ? rule.border : rule.kLeast);
    int64_t present = window.outside + (rule.has_nodata ? 0 : window.count);
    for (int64_t i = 0; i < window.count; i += lanes) {
      const V keys = rule.of(load(window.keys + i));
      V counts = iota<Key>() < Key(std::min(window.count - i, lanes));
      if (rule.has_nodata) counts &= ~rule.are_missing(keys), present += sum_of_lanes(-counts);
      const V kept = counts != 0 ? keys : splat(rule.kGreatest);
      store(window.keys + i, kept);
      least = min(least, kept), greatest = counts != 0 ? max(greatest, keys) : greatest;
    }
    if (present == 0) return {rule.marker, rule.marker};
    const Key top = extreme_lane<true>(greatest);
    if (rule.is_nan(top)) return {top, top};
    const auto [lower, next] = window.from((present - 1) / 2, extreme_lane<false>(least), top, present);
    return {rule.element_of(lower), rule.element_of(present % 2 ? lower : next)};
  }

  const PoolPlan& plan_;
  Keys<Key> rule_;
  RowChunks chunks_;
};

}  // namespace

double selection_nanoseconds(const PoolPlan& plan) {
  const int size = size_of(plan.input.dtype);
  const double taps = double(plan.most_reads()), rounds = std::min(8.0 * size, 0.5 * std::log2(taps + 1) + 5);
  const bool copies_rows = plan.input.inner == 1 && plan.axes[kWidth].dilation == 1;
  const double gathering = copies_rows ? 4 * taps / double(plan.axes[kWidth].most_reads()) : 0.5 * taps;
  return 50 + gathering + rounds * (7 + 0.2 * taps * size / kVectorBytes);
}

}  // namespace pyacl::cpu::PYACL_TARGET::median

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::selected_median(const PoolPlan& plan) {
  return plan.statistic == Statistic::median ? median::for_keys_of<median::SelectionKernel>(plan) : nullptr;
}
