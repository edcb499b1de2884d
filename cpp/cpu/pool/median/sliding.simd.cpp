// Medians of large windows that overlap much. A tile's keys are sorted once, and a window snakes through it.
#include "cpu/pool/median/key_tile.h"
#include "cpu/pool/median/members.h"
#include "cpu/pool/median/ranks.h"

namespace pyacl::cpu::PYACL_TARGET::median {
namespace {

// A tile is a few windows wide: a larger one sorts its overlap less often, but spreads its members out.
Tensor tile_sizes(const PoolPlan& plan) {
  const auto slides = [](const WindowAxis& axis) { return axis.kernel > axis.stride; };
  const int64_t sliding = std::count_if(plan.axes.begin(), plan.axes.end(), slides);
  Tensor tile{plan.output.dtype};
  for (const int index : {kDepth, kHeight, kWidth}) {
    const WindowAxis& axis = plan.axes[index];
    const int64_t windows = sliding > 1 ? 5 - sliding : axis.kernel < 8192 ? 7 : 3;
    if (slides(axis)) tile.size[index] = pool::even_share(axis.outputs, windows * axis.kernel / axis.stride);
  }
  return tile;
}

PerAxis<TileAxis> tile_axes(const PoolPlan& plan) {
  const auto of = [&](int axis) { return TileAxis{plan.axes[axis], plan.axes[axis].dilation == 1}; };
  return {of(kDepth), of(kHeight), of(kWidth)};
}

// A unit is a tile of one channel.
template <class Key>
class SlidingKernel : public Kernel {
 public:
  explicit SlidingKernel(const PoolPlan& plan)
      : plan_(plan), rule_(plan), axes_(tile_axes(plan)), grid_(plan.output, tile_sizes(plan)) {
    units = grid_.units();
    unit_nanoseconds = double(grid_.sizes().elements()) * sliding_nanoseconds(plan);
  }

  void run(const Buffers& buffers, Range range) const override {
    Tile tile(*this);
    for (int64_t unit = range.begin; unit < range.end; ++unit) tile.write(grid_.at(unit), buffers);
  }

 private:
  class Tile {
   public:
    explicit Tile(const SlidingKernel& kernel)
        : plan_(kernel.plan_), rule_(kernel.rule_), axes_(kernel.axes_) {}

    void write(const pool::Box& box, const Buffers& buffers) {
      rank_keys(box, buffers.input);
      for (const int axis : {kDepth, kHeight, kWidth}) sides_[axis] = plan_.axes[axis].kernel;
      for (const int axis : {kDepth, kHeight, kWidth}) {
        PerAxis<int64_t> slab = sides_;
        slab[axis] = box.ranges[axis].size() > 1 ? plan_.axes[axis].stride : 0;
        slabs_[axis] = places_of(slab);
      }
      Members window(words_, ranks_.data(), limits_);
      window.add(places_of(sides_));
      PerAxis<int64_t> place{}, direction{1, 1, 1};
      RowCursor row(plan_.output, 0);
      row.outer = box.planes.begin;
      while (true) {
        row.depth = box.ranges[kDepth].begin + place[kDepth];
        row.height = box.ranges[kHeight].begin + place[kHeight];
        write_row(window, box, direction[kWidth], row, buffers);
        poll_interrupt(box.ranges[kWidth].size() * sides_[kDepth] * sides_[kHeight]);
        int axis = kWidth;
        do {
          direction[axis] = -direction[axis];
          if (--axis < kDepth) return;
        } while (uint64_t(place[axis] + direction[axis]) >= uint64_t(box.ranges[axis].size()));
        place[axis] += direction[axis];
        window.slide(step_along(axis, direction[axis]));
      }
    }

   private:
    void rank_keys(const pool::Box& box, const View& input) {
      PerAxis<int64_t> lengths;
      for (const int axis : {kDepth, kHeight, kWidth})
        lengths[axis] = axes_[axis].length(box.ranges[axis].size());
      const int64_t pitch = lengths[kWidth], count = lengths[kDepth] * lengths[kHeight] * pitch;
      steps_ = {lengths[kHeight] * pitch, pitch, 1};
      keys_.resize(count + rule_.lanes), absent_.resize(plan_.has_all_taps() ? 0 : keys_.size());
      KeyTile<Key> tile{keys_.data(), plan_.has_all_taps() ? nullptr : absent_.data(), pitch};
      tile.fill(plan_, rule_, axes_, box, input);

      wide_keys_.resize(count), places_.resize(count), ranks_.resize(count);
      int64_t found = 0, last = count;
      for (int64_t place = 0; place < count; ++place) {
        wide_keys_[place] = uint64_t(keys_[place]) ^ uint64_t { 1 } << 63;
        const bool is_absent = tile.has_absent && absent_[place];
        places_[found] = uint32_t(place), ranks_[place] = uint32_t(last - 1);
        found += !is_absent, last -= is_absent;
      }
      places_.resize(found);
      cpu::median::sort_places(wide_keys_.data(), places_, room_);
      sorted_.resize(found + rule_.lanes);
      for (int64_t rank = 0; rank < found; ++rank)
        ranks_[places_[rank]] = uint32_t(rank), sorted_[rank] = keys_[places_[rank]];
      limits_ = {found, found, count};
      while (limits_.numbers > 0 && rule_.is_nan(sorted_[limits_.numbers - 1])) --limits_.numbers;
      for (int64_t rank = 0; rank < found; rank += rule_.lanes)
        store(&sorted_[rank], rule_.elements_of(load(&sorted_[rank])));
      sorted_[found] = rule_.marker;
    }

    // The places of a box at the tile's corner.
    std::vector<uint32_t> places_of(const PerAxis<int64_t>& sides) const {
      std::vector<uint32_t> places;
      for (int64_t d = 0; d < sides[kDepth]; ++d)
        for (int64_t h = 0; h < sides[kHeight]; ++h)
          for (int64_t w = 0; w < sides[kWidth]; ++w)
            places.push_back(uint32_t(d * steps_[kDepth] + h * steps_[kHeight] + w));
      return places;
    }

    Step step_along(int axis, int64_t direction) const {
      const int64_t move = direction * plan_.axes[axis].stride * steps_[axis],
                    side = sides_[axis] * steps_[axis];
      return {slabs_[axis], direction > 0 ? 0 : move + side, direction > 0 ? side : move, move};
    }

    // Takes the window from one end of the box's row to the other.
    PYACL_NOINLINE void write_row(Members& shared, const pool::Box& box, int64_t direction,
                                  const RowCursor& row, const Buffers& buffers) const {
      // Copies, which stores cannot change.
      Members window = shared;
      const Step step = step_along(kWidth, direction);
      const Key* const sorted = sorted_.data();
      Key* const lower = row.in<Key>(buffers.output);
      Key* const upper = plan_.writes_middles() ? row.in<Key>(buffers.indices) : nullptr;
      const Range columns = box.ranges[kWidth];
      const int64_t inner = plan_.input.inner;
      int64_t at = (direction > 0 ? columns.begin : columns.end - 1) * inner + box.channels.begin;
      for (int64_t left = columns.size();; at += direction * inner) {
        const auto [low, high] = window.middles();
        lower[at] = sorted[low];
        if (upper) upper[at] = sorted[high];
        if (--left == 0) break;
        window.slide(step);
      }
      shared = window;
    }

    const PoolPlan& plan_;
    const Keys<Key> rule_;
    const PerAxis<TileAxis>& axes_;
    std::vector<Key> keys_, absent_;
    std::vector<Key> sorted_;  // the element of each rank that is present, and then the marker
    std::vector<uint64_t> wide_keys_, room_, words_;
    std::vector<uint32_t> places_, ranks_;  // each of the other
    RankLimits limits_{};

    PerAxis<int64_t> steps_{}, sides_{};
    PerAxis<std::vector<uint32_t>> slabs_;  // the taps that leave a window as it moves along an axis
  };

  const PoolPlan& plan_;
  Keys<Key> rule_;
  PerAxis<TileAxis> axes_;
  pool::BoxGrid grid_;
};

}  // namespace

double sliding_nanoseconds(const PoolPlan& plan) {
  const auto is_uneven = [](const WindowAxis& axis) {
    return axis.is_adaptive() || (axis.dilation > 1 && axis.kernel > axis.stride);
  };
  if (std::any_of(plan.axes.begin(), plan.axes.end(), is_uneven) || pool::is_mostly_empty(plan))
    return INFINITY;
  const Tensor tile = tile_sizes(plan);
  double keys = 1, taps = 1, fresh = 1;  // a step's share of the taps
  for (const int index : {kDepth, kHeight, kWidth}) {
    const WindowAxis& axis = plan.axes[index];
    keys *= double(tile_axes(plan)[index].length(tile.size[index])), taps *= double(axis.kernel);
    if (tile.size[index] > 1) fresh = double(axis.stride) / double(axis.kernel);
  }
  if (keys >= 0x1p31) return INFINITY;
  const double sorting = 4 + 1.5 * std::min(size_of(plan.input.dtype), 4);
  return sorting * keys / double(tile.elements()) + 1.2 * taps * fresh + 8;
}

}  // namespace pyacl::cpu::PYACL_TARGET::median

pyacl::cpu::KernelPtr pyacl::cpu::PYACL_TARGET::sliding_median(const PoolPlan& plan) {
  using namespace median;
  const bool is_quicker =
      plan.statistic == Statistic::median && sliding_nanoseconds(plan) < selection_nanoseconds(plan);
  return is_quicker ? for_keys_of<SlidingKernel>(plan) : nullptr;
}
