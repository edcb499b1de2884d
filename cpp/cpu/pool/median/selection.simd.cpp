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

// Turns a window's elements into keys, and finds their range. Missing taps become the greatest key, and so
// lie past the middle of the others.
template <class Key>
struct Intake {
  using V = Vec<Key>;
  static constexpr int64_t lanes = kLanes<Key>;

  const Keys<Key> rule;
  Key* next;  // with a vector to spare
  int64_t missing = 0;
  V least = splat(rule.kGreatest), greatest = splat(rule.kLeast);

  // Prefetches what lies `ahead` bytes on.
  PYACL_INLINE void add(const Key* elements, int64_t count, int64_t ahead) {
    int64_t i = 0;
    for (; i + lanes <= count && !rule.has_nodata; i += lanes) {
      prefetch(elements + i, ahead);
      const V keys = rule.of(load(elements + i));
      store(next + i, keys);
      least = min(least, keys), greatest = max(greatest, keys);
    }
    for (; i < count; i += lanes) {
      prefetch(elements + i, ahead);
      const int64_t left = std::min(count - i, lanes);
      const V keys =
          rule.of(left == lanes ? load(elements + i) : load_partial<V>(elements + i, left * sizeof(Key)));
      V counts = iota<Key>() < Key(left);
      if (rule.has_nodata) counts &= ~rule.are_missing(keys), missing += left - sum_of_lanes(-counts);
      const V kept = counts != 0 ? keys : splat(rule.kGreatest);
      store(next + i, kept);
      least = min(least, kept), greatest = counts != 0 ? max(greatest, keys) : greatest;
    }
    next += count;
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
  // A window, the taps of it that are not missing, and the range of their keys.
  struct Gathered {
    Selection<Key> window;
    int64_t present;
    Key low, high;
  };

  PYACL_NOINLINE Gathered gather(const View& input, const RowCursor& at, int64_t element, Key* taps) const {
    const auto& [depth, height, width] = plan_.axes;
    const int64_t inner = plan_.input.inner, x = element / inner, step = inner * width.dilation;
    const Window slices = depth.reads(at.depth), rows = height.reads(at.height), columns = width.reads(x);
    const bool is_inside = columns.count == width.inside(x).count, is_run = is_inside && step == 1;
    const bool fills_vectors = is_run && columns.count >= lanes;
    const int64_t ahead = std::max<int64_t>(columns.count * sizeof(Key), tuning::kPrefetchNearest);
    Intake<Key> intake{rule_, taps};
    Key* next = taps;
    for (int64_t d = 0; d < slices.count && columns.count > 0; ++d) {
      const Key* const slice =
          input.row<Key>(at.outer, depth.source(slices.start + d * depth.dilation), 0) + element % inner;
      for (int64_t h = 0; h < rows.count; ++h, next += columns.count) {
        const Key* const row =
            moved_by(slice, height.source(rows.start + h * height.dilation) * input.row_stride);
        if (fills_vectors) {
          intake.add(row + columns.start, columns.count, ahead);
        } else if (is_run) {
          prefetch(row + columns.start, ahead);
          copy_few<kVectorBytes / 2>(next, row + columns.start, columns.count * sizeof(Key));
        } else if (is_inside) {
          for (int64_t w = 0; w < columns.count; ++w) next[w] = row[columns.start * inner + w * step];
        } else {
          for (int64_t w = 0; w < columns.count; ++w)
            next[w] = row[width.source(columns.start + w * width.dilation) * inner];
        }
      }
    }
    const int64_t count = next - taps;
    if (!fills_vectors) intake.add(taps, count, 0);
    const int64_t divisor = depth.divisor(at.depth) * height.divisor(at.height) * width.divisor(x);
    const int64_t outside = rule_.has_nodata && rule_.are_missing(rule_.border) ? 0 : divisor - count;
    const Key low = extreme_lane<false>(intake.least), high = extreme_lane<true>(intake.greatest);
    return {{taps, count, rule_.border, outside},
            outside + count - intake.missing,
            outside ? std::min(low, rule_.border) : low,
            outside ? std::max(high, rule_.border) : high};
  }

  std::pair<Key, Key> middles(Gathered taken) const {
    auto& [window, present, low, high] = taken;
    if (present == 0) return {rule_.marker, rule_.marker};
    if (rule_.is_nan(high)) return {high, high};
    const auto [lower, next] = window.from((present - 1) / 2, low, high, present);
    return {rule_.element_of(lower), rule_.element_of(present % 2 ? lower : next)};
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
