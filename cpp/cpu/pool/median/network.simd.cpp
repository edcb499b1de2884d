// Medians of small windows, a vector of outputs at a time, by the searches of network.h.
#include "cpu/pool/median/network.h"

#include "cpu/arrays/copy.h"
#include "cpu/pool/median/key_tile.h"

namespace pyacl::cpu::PYACL_TARGET::median {
namespace {

constexpr int64_t kMostSpan = 4096, kTileBytes = 96 << 10, kMostSorted = 64;

// Neighbouring outputs whose taps are neighbours too.
template <class Key>
struct Run {
  const Key *keys, *absent;  // of the first one's first tap
  Key *lower, *upper;        // `upper` may be null
  int64_t length;
};

// The keys that a search takes for so many taps: networks come in a few sizes.
int64_t slots_for(int64_t taps) {
  for (const int64_t size : {4, 9, 16, 25, 32, 50, 64})
    if (taps <= size) return size;
  return taps;
}

template <class Key>
FindMiddles<Key> search_for(int64_t slots, bool needs_before) {
  switch (slots) {
    case 4: return sorted_middles<Key, 4>;
    case 9: return sorted_middles<Key, 9>;
    case 16: return sorted_middles<Key, 16>;
    case 25: return needs_before ? sorted_middles<Key, 25> : sorted_middles<Key, 25, false>;
    case 32: return sorted_middles<Key, 32>;
    case 50: return middles_of_halves<Key, 25>;
    case kMostSorted: return middles_of_halves<Key, kMostSorted / 2>;
    default: return bisected_middles<Key>;
  }
}

// A unit is a tile.
template <class Key>
class NetworkKernel : public Kernel {
  using V = Vec<Key>;
  static constexpr int64_t lanes = kLanes<Key>;

 public:
  explicit NetworkKernel(const PoolPlan& plan)
      : plan_(plan),
        rule_(plan),
        has_wide_pixels_(plan.input.inner >= lanes),
        axes_{TileAxis{plan.axes[kDepth], false}, tile_axis(plan.axes[kHeight]),
              has_wide_pixels_ ? tile_axis(plan.axes[kWidth]) : TileAxis{plan.axes[kWidth], true}},
        phases_(has_wide_pixels_ ? 1 : plan.axes[kWidth].stride),
        taps_(int64_t(plan.kernel_taps())),
        slots_(slots_for(taps_)),
        grid_(plan.output, tile_sizes()) {
    units = grid_.units();
    unit_nanoseconds = double(grid_.sizes().elements()) * network_nanoseconds(plan);
  }

  void run(const Buffers& buffers, Range range) const override {
    const Tensor& most = grid_.sizes();
    const int64_t tile_bytes =
        rows_of(most.size[kHeight]) * pitch_of(most.size[kWidth], most.inner) * sizeof(Key);
    ScratchLayout layout;
    const int64_t slots = layout.add(slots_ * sizeof(V)), places = layout.add(slots_ * sizeof(int64_t)),
                  taps = layout.add(taps_ * sizeof(int64_t)), keys = layout.add(tile_bytes),
                  absent = layout.add(plan_.has_all_taps() ? 0 : tile_bytes),
                  spare = layout.add(phases_ > 1 ? tile_bytes : 0);
    const HeldScratch memory(layout.bytes);
    const auto keys_at = [&](int64_t offset) { return reinterpret_cast<Key*>(memory.at(offset)); };
    const Room room{reinterpret_cast<int64_t*>(memory.at(taps)),
                    reinterpret_cast<int64_t*>(memory.at(places)), reinterpret_cast<V*>(memory.at(slots))};
    for (int64_t i = 0; i < slots_; ++i) {
      room.places[i] = i * lanes;
      room.slots[i] = splat((i - taps_) % 2 ? rule_.kLeast : rule_.kGreatest);
    }
    for (int64_t unit = range.begin; unit < range.end; ++unit) {
      const pool::Box box = grid_.at(unit);
      KeyTile<Key> tile{keys_at(keys), plan_.has_all_taps() ? nullptr : keys_at(absent),
                        pitch_of(box.ranges[kWidth].size(), box.channels.size())};
      tile.fill(plan_, rule_, axes_, box, buffers.input);
      if (Key* free = keys_at(spare); phases_ > 1) {
        split_phases(box, tile.pitch, tile.keys, free);
        if (tile.has_absent) split_phases(box, tile.pitch, tile.absent, free);
      }
      write(box, tile, buffers, room);
    }
  }

 private:
  // Where a tile's taps lie, and the same for their copies in `slots`. Spare slots are absent taps.
  struct Room {
    int64_t *taps, *places;
    V* slots;
  };

  static TileAxis tile_axis(const WindowAxis& axis) {
    return {axis, axis.stride < axis.kernel && axis.dilation <= 4};
  }

  int64_t rows_of(int64_t outputs) const { return axes_[kDepth].length(1) * axes_[kHeight].length(outputs); }
  int64_t phase_length(int64_t columns) const { return ceil_div(axes_[kWidth].length(columns), phases_); }
  int64_t pitch_of(int64_t columns, int64_t channels) const {
    return round_up(phases_ * phase_length(columns) * channels, lanes) + lanes;
  }

  // Rows of a few kilobytes, and as many as the cache has room for.
  Tensor tile_sizes() const {
    const Tensor& output = plan_.output;
    const int64_t bytes = sizeof(Key),
                  room = std::clamp<int64_t>(kTileBytes / rows_of(1), 4 * kVectorBytes, 8192) / bytes;
    Tensor tile{output.dtype, 1, {1, 1, 1}, output.inner};
    if (has_wide_pixels_)
      tile.inner = std::min(round_up(pool::even_share(output.inner, room / axes_[kWidth].length(1)), lanes),
                            output.inner);
    const int64_t fitting = room / (tile.inner * axes_[kWidth].output_step());
    tile.size[kWidth] =
        std::min(round_up(pool::even_share(output.size[kWidth], fitting), has_wide_pixels_ ? 1 : lanes),
                 output.size[kWidth]);
    const int64_t row_bytes = pitch_of(tile.size[kWidth], tile.inner) * bytes * axes_[kDepth].length(1);
    tile.size[kHeight] =
        pool::even_share(output.size[kHeight], kTileBytes / (row_bytes * axes_[kHeight].output_step()));
    return tile;
  }

  // a0 b0 a1 b1 a2 b2  ->  a0 a1 a2 b0 b1 b2, so that windows a stride apart have their taps side by side.
  void split_phases(const pool::Box& box, int64_t pitch, Key*& plane, Key*& free) const {
    const int64_t bytes = sizeof(Key), pixel = box.channels.size() * bytes,
                  length = phase_length(box.ranges[kWidth].size());
    const Shape shape{rows_of(box.ranges[kHeight].size()), phases_, length, box.channels.size()};
    copy({reinterpret_cast<std::byte*>(free),
          bytes,
          false,
          shape,
          {pitch * bytes, length * pixel, pixel, bytes}},
         {reinterpret_cast<std::byte*>(plane),
          bytes,
          false,
          shape,
          {pitch * bytes, pixel, phases_ * pixel, bytes}});
    std::swap(plane, free);
  }

  void write(const pool::Box& box, const KeyTile<Key>& tile, const Buffers& buffers, const Room& room) const {
    const Range slices = box.ranges[kDepth], rows = box.ranges[kHeight], columns = box.ranges[kWidth];
    const int64_t channels = box.channels.size(), held_rows = axes_[kHeight].length(rows.size());
    const auto& [depth, height, width] = plan_.axes;
    for (int64_t w = 0; w < width.kernel; ++w) {
      const int64_t place = w * axes_[kWidth].tap_step(),
                    column = (place % phases_ * phase_length(columns.size()) + place / phases_) * channels;
      for (int64_t d = 0, tap = w; d < depth.kernel; ++d) {
        for (int64_t h = 0; h < height.kernel; ++h, tap += width.kernel)
          room.taps[tap] = (d * held_rows + h * axes_[kHeight].tap_step()) * tile.pitch + column;
      }
    }
    const int64_t column_step = axes_[kWidth].output_step() / phases_;
    const int64_t together = column_step == 1 && channels == plan_.input.inner ? columns.size() : 1;
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (int64_t column = 0; column < columns.size(); column += together) {
        const int64_t first =
            row * axes_[kHeight].output_step() * tile.pitch + column * column_step * channels;
        const auto results = [&](const View& view) {
          return view.row<Key>(box.planes.begin, slices.begin, rows.begin + row) +
                 (columns.begin + column) * plan_.input.inner + box.channels.begin;
        };
        write_run(
            {tile.keys + first, tile.has_absent ? tile.absent + first : nullptr, results(buffers.output),
             plan_.writes_middles() ? results(buffers.indices) : nullptr, together * channels},
            tile.has_nan, room);
      }
    }
  }

  // Of each lane: its greatest tap, and whether an odd number of its slots, or all, are absent.
  struct Gathered {
    V greatest, lacks_odd, lacks_all;
  };

  // Copies the taps into their slots. Absent ones become the greatest and the least key in turn, which leaves
  // the middles where they were. Inlined, GCC would keep the totals on the stack.
  PYACL_NOINLINE Gathered gather(const Run<Key> run, int64_t at, const Room room) const {
    const int64_t taps = taps_;
    V greatest = splat(rule_.kLeast), lacks_odd = splat(Key(-((slots_ - taps) % 2))),
      lacks_all = splat<Key>(run.absent ? -1 : 0);
    for (int64_t i = 0; i < taps && !run.absent; ++i)
      greatest = max(greatest, room.slots[i] = load(run.keys + at + room.taps[i]));
    for (int64_t i = 0; i < taps && run.absent; ++i) {
      const V keys = load(run.keys + at + room.taps[i]), is_absent = load(run.absent + at + room.taps[i]);
      room.slots[i] = is_absent != 0 ? lacks_odd ^ rule_.kGreatest : keys;
      greatest = max(greatest, keys & ~is_absent);
      lacks_odd ^= is_absent, lacks_all &= is_absent;
    }
    return {greatest, lacks_odd, lacks_all};
  }

  void write_run(const Run<Key> run, bool has_nan, const Room room) const {
    const Keys<Key> rule = rule_;
    const int64_t taps = taps_, slots = slots_;
    const bool sorts_in_place = !has_nan && taps == slots && taps <= kMostSorted;
    const FindMiddles<Key> search = search_for<Key>(slots, true), of_all = search_for<Key>(slots, false);
    for (int64_t next = 0; next < run.length; next += lanes) {
      const int64_t at = std::max<int64_t>(std::min(next, run.length - lanes), 0);
      const auto write = [&](V lower, V upper) PYACL_INLINED {
        const int64_t bytes = run.length * sizeof(Key);
        run.length >= lanes ? store(run.lower + at, lower) : store_partial(run.lower, lower, bytes);
        if (run.upper)
          run.length >= lanes ? store(run.upper + at, upper) : store_partial(run.upper, upper, bytes);
      };
      Middles<Key> found;
      V lacks_any{};
      for (int64_t i = 0; sorts_in_place && run.absent && i < taps; ++i)
        lacks_any |= load(run.absent + at + room.taps[i]);
      if (sorts_in_place && !any(lacks_any != 0)) {
        of_all(run.keys + at, room.taps, taps, found);
        write(rule.elements_of(taps % 2 ? found.middle : found.before), rule.elements_of(found.middle));
        continue;
      }
      const Gathered taken = gather(run, at, room);
      search(reinterpret_cast<Key*>(room.slots), room.places, slots, found);
      const V either = taken.lacks_odd != 0 ? found.before : found.middle;
      const auto element = [&](V keys) PYACL_INLINED {
        if (rule.are_floats) keys = taken.greatest == rule.kGreatest ? taken.greatest : keys;
        return taken.lacks_all != 0 ? splat(rule.marker) : rule.elements_of(keys);
      };
      write(element(slots % 2 ? either : found.before), element(slots % 2 ? found.middle : either));
    }
    poll_interrupt(run.length / lanes * slots);
  }

  const PoolPlan& plan_;
  Keys<Key> rule_;
  bool has_wide_pixels_;
  PerAxis<TileAxis> axes_;
  int64_t phases_, taps_, slots_;
  pool::BoxGrid grid_;
};

}  // namespace

double network_nanoseconds(const PoolPlan& plan) {
  double taps = 1, fresh = 1;  // `fresh` are those that no earlier window has read
  for (const WindowAxis& axis : plan.axes) {
    taps *= axis.is_adaptive() ? INFINITY : double(axis.kernel);
    fresh *= double(std::min(axis.kernel, axis.stride));
  }
  const int64_t lanes = kVectorBytes / size_of(plan.input.dtype);
  const WindowAxis& width = plan.axes[kWidth];
  const bool spans_far = plan.input.inner < lanes && std::max(width.span(), width.stride) > kMostSpan;
  const int size = size_of(plan.input.dtype);
  if (taps > (size == 1 ? 256 : 1024) || spans_far || pool::is_mostly_empty(plan)) return INFINITY;
  const int64_t slots = slots_for(int64_t(taps));
  const double rounds = std::min(8.0 * size, std::log2(taps) + 11);
  const double exchange = size == 8 && kVectorBytes < 64 ? 2 : 1;  // only AVX-512 has a 64-bit minimum
  const double spilling = 1 + double(slots) / 1300;                // from the first cache
  const double per_slot =
      slots <= kMostSorted ? (slots <= 32 ? 0.8 : 1.6) * exchange : (2 + 0.23 * rounds) * spilling;
  const double planes = plan.has_all_taps() ? 1 : 2;  // a second marks the absent taps
  const double gathered = plan.input.inner < lanes && width.stride > 1 ? 0.075 * size * fresh * planes : 0;
  return (per_slot * double(slots) + 2) / double(std::min(lanes, plan.output.row_length())) + gathered;
}

}  // namespace pyacl::cpu::PYACL_TARGET::median

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::network_median(const PoolPlan& plan) {
  using namespace median;
  const bool is_quickest =
      plan.statistic == Statistic::median &&
      network_nanoseconds(plan) < std::min(sliding_nanoseconds(plan), selection_nanoseconds(plan));
  return is_quickest ? for_keys_of<NetworkKernel>(plan) : nullptr;
}
