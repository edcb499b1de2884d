// The pass along rows whose pixels are narrower than a vector and have few taps.
#pragma once

#include "cpu/common/shuffle_table.h"
#include "cpu/scale/nodata/totals.h"

namespace pyacl::cpu::PYACL_TARGET::nodata {

struct Tile {
  Range outputs, sources;  // where taps wrap, sources run on past the end of the row
};

template <class Real>
class ColumnShuffler {
 public:
  // `weights` are laid out like the plan's. A tile's totals have `room` for each part.
  ColumnShuffler(const ScalePlan& plan, const std::vector<Real>& weights, const std::vector<Tile>& tiles,
                 int64_t room)
      : room_(room) {
    const AxisTaps& taps = plan.axes[kWidth];
    std::vector<ShuffleTable::Segment> segments;
    std::vector<int32_t> starts{0}, indices, slots;
    std::vector<Real> used;
    for (const Tile& tile : tiles) {
      segments.push_back({tile.outputs, room * int64_t{sizeof(Real)}});
      for (int64_t x = tile.outputs.begin; x < tile.outputs.end; ++x) {
        for (int64_t k = 0; k < taps.count[x]; ++k) {
          if (weights[x * taps.width + k] == 0) continue;
          indices.push_back(int32_t(taps.first[x] + k - tile.sources.begin));
          used.push_back(weights[x * taps.width + k]);
        }
        starts.push_back(int32_t(indices.size()));
      }
    }
    table_.emplace(
        segments,
        ShuffleTable::Reads{sizeof(Real), sizeof(Real), int(plan.input.inner), starts.data(), indices.data()},
        &slots);
    for (const int32_t slot : slots) weights_.push_back(slot == ShuffleTable::kNoTap ? 0 : used[slot]);
  }

  // Writes the dividends and the divisors of a tile of `length` elements, and at least a vector. The total of
  // the vector at element `x` begins as `start(x)`.
  template <class Start>
  void operator()(int64_t tile, int64_t length, const Real* totals, Start start, Real* means) const {
    const auto with_windows = [&](auto are_wide) {
      (this->*(table_->reuse() == 2 ? &ColumnShuffler::run<2, are_wide, Start>
                                    : &ColumnShuffler::run<1, are_wide, Start>))(tile, length, totals, start,
                                                                                 means);
    };
    table_->is_wide() ? with_windows(std::bool_constant<kHasWideWindows>{}) : with_windows(std::false_type{});
  }

  int64_t table_bytes() const { return table_->table_bytes() + int64_t(weights_.capacity() * sizeof(Real)); }

 private:
  template <int Reuse, bool AreWide, class Start>
  void run(int64_t tile, int64_t length, const Real* totals, Start start, Real* means) const {
    using Sum = decltype(start(0));
    constexpr int lanes = kLanes<Real>;
    const int64_t loads = table_->loads(), first = table_->first_vector(tile) * loads, room = room_;
    const int32_t* windows = table_->windows(first);
    const Vec<uint8_t>* picks = table_->picks_from(first * Reuse);
    const Real* weights = &weights_[first * Reuse * lanes];
    for (int64_t next = 0, last = std::max<int64_t>(length - lanes, 0); next < length; next += lanes) {
      const int64_t x = std::min(next, last);
      Sum sum = start(x);
      for (int64_t left = loads; left > 0;
           --left, windows += kGroups, picks += Reuse, weights += Reuse * lanes) {
        Sum taps[Reuse];
        PYACL_UNROLL
        for (int part = 0; part < Sum::kParts; ++part) {
          const auto pick =
              HeldWindow < AreWide
                  ? Windows::wide
                  : Windows::narrow > ::at(reinterpret_cast<const std::byte*>(totals + part * room), windows);
          PYACL_UNROLL
          for (int step = 0; step < Reuse; ++step) taps[step].parts[part] = as<Real>(pick(picks[step]));
        }
        PYACL_UNROLL
        for (int step = 0; step < Reuse; ++step) sum.add(load(weights + step * lanes), taps[step]);
      }
      sum.put_mean(means + x, means + room + x);
    }
  }

  std::optional<ShuffleTable> table_;
  std::vector<Real> weights_;
  int64_t room_;
};

}  // namespace pyacl::cpu::PYACL_TARGET::nodata
