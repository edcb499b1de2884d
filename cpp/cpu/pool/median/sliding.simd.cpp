// Medians of large windows that overlap much. A tile's keys are sorted once, and a RankSet snakes through it.
#include "cpu/pool/median/key_tile.h"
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
      corner_ = present_ = nans_ = 0;
      toggle(0, places_of(sides_), 1);
      for (const int axis : {kDepth, kHeight, kWidth}) {
        PerAxis<int64_t> slab = sides_;
        slab[axis] = box.ranges[axis].size() > 1 ? plan_.axes[axis].stride : 0;
        slabs_[axis] = places_of(slab);
      }
      PerAxis<int64_t> place{}, direction{1, 1, 1};
      RowCursor row(plan_.output, 0);
      row.outer = box.planes.begin;
      while (true) {
        row.depth = box.ranges[kDepth].begin + place[kDepth],
        row.height = box.ranges[kHeight].begin + place[kHeight];
        const int64_t column = box.ranges[kWidth].begin + place[kWidth];
        const auto [lower, upper] = middles();
        write_middles(plan_, buffers, row, column * plan_.input.inner + box.channels.begin, lower, upper);
        int axis = kWidth;
        while (uint64_t(place[axis] + direction[axis]) >= uint64_t(box.ranges[axis].size())) {
          direction[axis] = -direction[axis];
          if (--axis < kDepth) return;
          poll_interrupt(box.ranges[kWidth].size() * sides_[kDepth] * sides_[kHeight]);
        }
        place[axis] += direction[axis];
        slide(axis, direction[axis]);
      }
    }

   private:
    // Numbers come first, then NaNs, and then absent taps.
    void rank_keys(const pool::Box& box, const View& input) {
      PerAxis<int64_t> lengths;
      for (const int axis : {kDepth, kHeight, kWidth})
        lengths[axis] = axes_[axis].length(box.ranges[axis].size());
      const int64_t pitch = lengths[kWidth], count = lengths[kDepth] * lengths[kHeight] * pitch;
      steps_ = {lengths[kHeight] * pitch, pitch, 1};
      keys_.resize(count + rule_.lanes), absent_.resize(plan_.has_all_taps() ? 0 : keys_.size());
      KeyTile<Key> tile{keys_.data(), plan_.has_all_taps() ? nullptr : absent_.data(), pitch};
      tile.fill(plan_, rule_, axes_, box, input);
      is_plain_ = !tile.has_absent && !tile.has_nan;

      wide_keys_.resize(count), places_.resize(count), ranks_.resize(count);
      int64_t found = 0, last = count;
      for (int64_t place = 0; place < count; ++place) {
        wide_keys_[place] = uint64_t(keys_[place]) ^ uint64_t { 1 } << 63;
        const bool is_absent = tile.has_absent && absent_[place];
        places_[found] = uint32_t(place), ranks_[place] = uint32_t(last - 1);
        found += !is_absent, last -= is_absent;
      }
      places_.resize(first_absent_ = first_nan_ = found);
      cpu::median::sort_places(wide_keys_.data(), places_, room_);
      for (int64_t rank = 0; rank < found; ++rank) ranks_[places_[rank]] = uint32_t(rank);
      while (first_nan_ > 0 && rule_.is_nan(keys_[places_[first_nan_ - 1]])) --first_nan_;
      members_.reset(count);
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

    // Adds the taps at those places past `corner`, or with a `sign` of -1 removes them.
    PYACL_INLINE void toggle(int64_t corner, const std::vector<uint32_t>& places, int64_t sign) {
      const uint32_t* const ranks = ranks_.data() + corner;
      members_.toggle(ranks, places, sign);
      int64_t present = is_plain_ ? int64_t(places.size()) : 0, numbers = present;
      for (size_t i = 0; !is_plain_ && i < places.size(); ++i)
        present += ranks[places[i]] < first_absent_, numbers += ranks[places[i]] < first_nan_;
      present_ += sign * present, nans_ += sign * (present - numbers);
    }

    PYACL_INLINE void slide(int axis, int64_t direction) {
      const int64_t move = plan_.axes[axis].stride * steps_[axis],
                    near = direction > 0 ? corner_ : corner_ - move;
      toggle(near, slabs_[axis], -direction),
          toggle(near + sides_[axis] * steps_[axis], slabs_[axis], direction);
      corner_ += direction * move;
    }

    PYACL_INLINE std::pair<Key, Key> middles() {
      if (present_ == 0) return {rule_.marker, rule_.marker};
      if (nans_ > 0) return {rule_.kGreatest, rule_.kGreatest};
      const int64_t lower = members_.member((present_ - 1) / 2),
                    upper = present_ % 2 ? lower : members_.next(lower);
      return {rule_.element_of(keys_[places_[lower]]), rule_.element_of(keys_[places_[upper]])};
    }

    const PoolPlan& plan_;
    const Keys<Key> rule_;
    const PerAxis<TileAxis>& axes_;
    std::vector<Key> keys_, absent_;
    std::vector<uint64_t> wide_keys_, room_;
    std::vector<uint32_t> places_, ranks_;  // each of the other
    int64_t first_nan_ = 0, first_absent_ = 0;
    bool is_plain_ = true;

    cpu::median::RankSet members_;
    PerAxis<int64_t> steps_{}, sides_{};
    PerAxis<std::vector<uint32_t>> slabs_;  // the taps that leave a window as it moves along an axis
    int64_t corner_ = 0, present_ = 0, nans_ = 0;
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
